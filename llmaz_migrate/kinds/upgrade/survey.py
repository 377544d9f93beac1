"""Builds the snapshot of an upgrade from a request and a cluster."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import methodcaller

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from llmaz_migrate.catalog.plan import filled
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.gitops import flux_version
from llmaz_migrate.helm import flags, records, releases
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds.procedure import Settled
from llmaz_migrate.kinds.upgrade import (
    adoption,
    claims,
    edits,
    inventory,
    owners,
    protection,
    restarts,
    saved,
    webhooks,
)
from llmaz_migrate.kinds.upgrade.actions import action
from llmaz_migrate.kinds.upgrade.actions.action import Prepared
from llmaz_migrate.kinds.upgrade.adoption import Adopted
from llmaz_migrate.kinds.upgrade.guard.survey import TrialSurvey
from llmaz_migrate.kinds.upgrade.hand_over.survey import Described, Found, find
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, downgrade, number_of
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot, Wrapping
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.operators.census import Workload
from llmaz_migrate.release import applied, drift, rollouts
from llmaz_migrate.release.applied import AppliedObjects
from llmaz_migrate.release.crd_changes import CrdChanges
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.hooks import HookSnapshot
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.release.rollouts import Rollouts
from llmaz_migrate.text import paths
from llmaz_migrate.values.release_values import ValueRules


@dataclass(frozen=True)
class Hints:
    """What a procedure that wraps the upgrade knows, and no comparison of manifests shows."""

    wrapping: Wrapping | None = None
    operator: Described | None = None
    successors: Mapping[Ref, Ref] = field(default_factory=dict)
    moved: Collection[Ref] = ()
    before_helm: Mapping[Ref, Obj] = field(default_factory=dict)
    protected: Sequence[Ref] = ()
    own_folders: Collection[str] = ()
    workloads: Sequence[Workload] = ()  # to count before and after
    to_allow_restarts: str = "run `llmaz-migrate upgrade` with --allow-restarts"


@dataclass(frozen=True)
class Survey:
    request: Request
    desired: Desired
    version: Version  # the installed one, as the plans number it
    versions: tuple[str, ...]  # from the installed one to the new one, for display
    path: Sequence[ReleasePlan]  # the plans between the two
    hints: Hints = field(default_factory=Hints)

    @property
    def installed(self) -> Installed:
        return self.desired.installed

    @property
    def live(self) -> Live:
        return self.installed.live

    @cached_property
    def applied(self) -> AppliedObjects | None:
        is_applied = self.installed.is_applied
        return AppliedObjects(self.installed, self.request.archive, self.desired.manifest) if is_applied else None

    @cached_property
    def diff(self) -> ReleaseDiff:
        installed, hints, rendered = self.installed, self.hints, self.desired.manifest
        return ReleaseDiff(
            name=installed.name,
            old=self.applied.manifest if self.applied else installed.manifest,
            rendered=rendered,
            kept=protection.on_request(installed, rendered),
            keep_all=bool(hints.wrapping) and not self.applied,
            pinned=hints.operator.after if hints.operator else None,
            successors=hints.successors,
            moved=hints.moved,
            before_helm=hints.before_helm,
        )

    @cached_property
    def crds(self) -> CrdChanges:
        return CrdChanges(self.desired, self.diff, self.hints.own_folders)

    @property
    def has_work(self) -> bool:
        if self.applied:
            return self.applied.differ
        if (
            self.request.needs_revision
            or self.path
            or self.versions[1:]
            or self.installed.unfinished
            or self.crds.differ
        ):
            return True
        has_other_values = self.desired.values.combined != self.desired.values_before
        return has_other_values or any(drift.differences(self.live, self.diff.old, [])) or not self.diff.is_empty

    @property
    def settled(self) -> Settled:
        return Settled(f"{self.request.product} is at v{self.versions[-1]} already.")

    def require_runnable(self) -> None:
        saved.require_same(self.request, self.desired)
        if by_hand := next((plan.by_hand for plan in reversed(self.path) if plan.by_hand), None):
            names: Parameters = {"release": self.installed.name, "release-namespace": self.installed.namespace}
            raise Refused(by_hand.text, shlex.join(filled(word, names) for word in by_hand.command))

    @cached_property
    def snapshot(self) -> UpgradeSnapshot:
        live, request, installed, desired, diff = self.live, self.request, self.installed, self.desired, self.diff
        live.read_ahead(methodcaller("get", ref) for ref in (*diff.old.refs, *diff.rendered.refs))
        hooks = desired.hooks.for_journal() if desired.hooks else HookSnapshot()
        protected = tuple(dict.fromkeys((*self.hints.protected, *diff.protected)))
        recreated = tuple(diff.recreated([each.ref for each in self._adopted])) if installed.is_upgraded_by_run else ()
        upgrades = tuple(self.controllers.upgrades)
        held = (each for each in upgrades if each.strategy != "rollout")
        handed_over = {version.deployment for each in held for version in (each.before, each.after)}
        was_deployed = not installed.unfinished or bool(records.deployed(installed.history))
        rolled = rollouts.find(diff, diff.old if self.applied else installed.deployed, was_deployed, handed_over)
        # If a wrapper names what must run, the run waits for nothing else.
        if has_required := bool(self.hints.wrapping and self.hints.wrapping.required):
            rolled = Rollouts(never_deployed=rolled.never_deployed, new_pods=rolled.new_pods)
        # If a plan deletes one of these, that is skipped: the run replaces it anyway, with no pod lost.
        spared = {each.before.deployment for each in upgrades} | {each.ref for each in recreated}
        causes = restarts.causes(self.path, request.plan, diff)
        return UpgradeSnapshot(
            versions=self.versions,
            request_digest=request.digest,
            options=request.options,
            chart=desired.chart,
            overrides=tuple(f"{paths.joined(at)}={_shown(value)}" for at, value in desired.values.overrides.items()),
            release=installed.release,
            applied=self.applied.for_journal() if self.applied else None,
            unfinished=tuple(each.number for each in installed.unfinished),
            owners=owners.find(desired, diff, request.options.git_file),
            wrapping=self.hints.wrapping,
            adjustments=diff.adjustments,
            crds=self.crds.for_journal(),
            hooks=hooks,
            protected=protected,
            adopted=self._adopted,
            recreated=recreated,
            deleted=tuple(each.ref for each in diff.deleted if not each.successor),
            claims=tuple(claim for each in recreated for claim in claims.to_grow(live, each)),
            passwords_in=desired.passwords.kept_in,
            controllers=upgrades,
            not_handed_over=tuple(self.controllers.not_held),
            rollouts=rolled,
            services=() if has_required else webhooks.services(live, diff),
            guard=self.trial.guard if self.trial else None,
            plans=tuple(plan.name for plan in self.path),
            before=tuple(each.sparing(spared) for each in self._before),
            after=self._actions("after", self._before),
            afterwards=tuple(each for plan in self.path if not plan.operator for each in plan.afterwards),
            restart_causes=causes,
            restarts=restarts.exposed(live, causes),
            inventory=inventory.outlined(desired, hooks.prerequisites, protected),
            edited=() if self.hints.wrapping else tuple(edits.made_before(installed.deployed)),
            live_passwords=desired.passwords.rollback_pins,
        )

    @cached_property
    def trial(self) -> TrialSurvey | None:
        if not self.installed.is_upgraded_by_run:
            return None
        crds, options = [each.obj for each in self.desired.rendering.crds], self.request.options
        return TrialSurvey(self.live, self.diff, crds, self.controllers.upgrades, options, self.hints.to_allow_restarts)

    @cached_property
    def controllers(self) -> Found:
        return find(self.live, self.diff, [each.ref for each in self._adopted], self.hints.operator)

    @cached_property
    def _before(self) -> tuple[Prepared, ...]:
        return self._actions("before")

    def _actions(self, when: str, preceding: Sequence[Prepared] = ()) -> tuple[Prepared, ...]:
        name, namespace = self.installed.name, self.installed.namespace
        actions = (each.placed(name, namespace) for plan in self.path for each in getattr(plan, when))
        return action.prepared(actions, self.live, preceding)

    @cached_property
    def _adopted(self) -> tuple[Adopted, ...]:
        release, adopt = self.installed.release, self.request.options.adopt
        sources = [pattern for plan in self.path for pattern in plan.takes_over]
        if flags.is_on(self.request.chart.flags, "--take-ownership"):
            adopt, sources = True, ["*"]
        if not (release and (adopt or sources)):
            return ()
        excluded = {*action.deleted_by(self._before), *(self.hints.before_helm if self.hints.moved else ())}
        new = (ref for ref in self.diff.added if ref not in excluded and ref.kind != kinds.NAMESPACE)
        return tuple(adoption.find(self.live, new, release, adopt, sources))


def of_chart(live: Live, helm: Helm, request: Request, release: str | None, rules: ValueRules | None = None) -> Survey:
    """Finds the release by its record or, where there is none, by its live objects."""
    selection, product = Selection(release, request.options.namespace), request.product
    if request.archive.objects or (request.options.apply_objects and not _has_record(live, product, selection)):
        installed = applied.find(live, product, request.archive, selection)
    else:
        installed = Installed.by_helm(live, product, selection)
    found, about = installed.summary, request.archive.chart.metadata
    pairs = (found.chart_version, about.get("version")), (found.app_version, about.get("appVersion"))
    charts, apps = (tuple(str(each or "").removeprefix("v") for each in pair) for pair in pairs)
    if installed.owner and flux_version.adds_build(installed.owner):
        charts = tuple(each.partition("+")[0] for each in charts)
    versions = next((pair for pair in (charts, apps) if pair[0] != pair[1]), charts[:1])
    if found.chart == product and releases.is_downgrade(versions[0], versions[-1]) and not request.chart.as_helm:
        raise downgrade(versions[0], versions[-1])
    version = number_of(found.chart_version, found.app_version, request.plans)
    passed = (plan for plan in request.plans if version < plan.number <= request.plan.number)
    path = [plan for plan in passed if SpecifierSet(plan.applies_to.get(product, "")).contains(version)]
    return Survey(request, desired_for(installed, helm, request, path, rules or ValueRules()), version, versions, path)


def desired_for(
    installed: Installed, helm: Helm, request: Request, path: Sequence[ReleasePlan], rules: ValueRules
) -> Desired:
    """`rules` has what only the caller knows. The rest is added here."""
    rules = replace(
        rules,
        reached=[plan for plan in request.plans if plan.number <= request.plan.number],
        path=path,
        under=request.under,
        avoiding=restarts.avoiding(installed.live, path, request.under),
        is_reviewed=bool(request.as_saved),
        is_exhaustive=bool(request.plan.operator),
    )
    helm = replace(helm, driver=installed.release.driver) if installed.release else helm
    if (server_side := flags.server_side(request.chart.flags)) is False:
        installed = replace(installed, is_client_side=True)
    elif server_side and installed.owner:
        raise BadInput("--server-side=true would conflict with the fields of the release's owner.", "Leave it out.")
    return Desired(installed, helm, request.archive, request.chart, rules)


def _has_record(live: Live, product: str, selection: Selection) -> bool:
    found = releases.every(live, selection.release, selection.namespace)
    return any(selection.release or each.chart == product for each in found)


def _shown(value: object) -> str:
    """A parent chart's value may be any text."""
    return str(value).lower() if isinstance(value, bool) else str(redacted(value))
