"""From a request and a cluster to the Snapshot of an upgrade, for any Helm release."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import ClassVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, manifest, pins, records, releases, revisions
from llmaz_migrate.helm.capabilities import with_new_crds
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.helm.releases import Installed, is_downgrade
from llmaz_migrate.helm.templates import Rendering, render
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.upgrade import (
    adoption,
    baseline,
    claims,
    controllers,
    drift,
    edits,
    immutable,
    inventory,
    passwords,
    placeholders,
    protection,
    restarts,
    webhooks,
)
from llmaz_migrate.kinds.upgrade.actions import action
from llmaz_migrate.kinds.upgrade.actions.action import PlanAction
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted
from llmaz_migrate.kinds.upgrade.adoption import Adopted
from llmaz_migrate.kinds.upgrade.applied.earlier import Applied
from llmaz_migrate.kinds.upgrade.crd_changes import CrdChanges
from llmaz_migrate.kinds.upgrade.fates import Fate, Manifest, fates
from llmaz_migrate.kinds.upgrade.guard import survey as guard_survey
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.kinds.upgrade.hook_needs import UpgradeHooks
from llmaz_migrate.kinds.upgrade.immutable import Replaced
from llmaz_migrate.kinds.upgrade.owner.declared import Declared
from llmaz_migrate.kinds.upgrade.passwords import Passwords
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, downgrade, number_of
from llmaz_migrate.kinds.upgrade.release_values import ReleaseValues, Settings
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.rollouts import Rollouts
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove, ReleaseSnapshot, Succession
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.operators import gitops
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.text import paths

MoveTo = Callable[[MovePlan, str, str], NestedMove]  # from one namespace to another


@dataclass(frozen=True)
class UpgradeSurvey:
    live: Live
    program: Helm
    request: Request
    release_name: str | None
    allowed_by: ClassVar[str] = "run `llmaz-migrate upgrade` with --allow-restarts"

    @cached_property
    def release(self) -> ReleaseMark | None:
        if not (found := records.find_release(self.live, self.name, self.namespace)):
            raise Refused(
                f"Helm's records of {self._found} are elsewhere, and no HelmRelease that can be read says where.",
                "Under Flux, this needs the right to list helmreleases.helm.toolkit.fluxcd.io.",
            )
        return found

    @property
    def installs(self) -> bool:
        return bool(self.release)

    @cached_property
    def declared(self) -> Declared | None:
        """By the GitOps owner that renders it."""
        refs = [each.ref for each in gitops.owners(self.live, self.managed) if each.ref]
        found = self.live.get(refs[0]) if refs else None
        return Declared(self.live, found, self._product) if found and "spec" in found else None

    def applied(self, move: NestedMove | None) -> Applied | None:
        return None

    @property
    def name(self) -> str:
        return self._found.name

    @property
    def namespace(self) -> str:
        return self._found.namespace

    @cached_property
    def helm(self) -> Helm:
        return replace(self.program, driver=self.release.driver) if self.release else self.program

    @cached_property
    def path(self) -> list[ReleasePlan]:
        """The plans that the upgrade passes."""
        self._refuse_downgrade()
        passed = (plan for plan in self.request.plans if self.version < plan.number <= self._plan.number)
        return [plan for plan in passed if SpecifierSet(plan.applies_to.get(self._product, "")).contains(self.version)]

    @cached_property
    def version(self) -> Version:
        return number_of(self._found.chart_version, self._found.app_version, self.request.plans)

    @property
    def versions(self) -> tuple[str, ...]:
        """From the installed one to the target, as the user is told."""
        before, after = self._numbers("version")
        before, after = self._numbers("appVersion") if before == after else (before, after)
        return (before, after) if before != after else self._numbers("version")[:1]

    @cached_property
    def record(self) -> records.Record:
        """The one that Helm builds on."""
        base = records.standing(self.history)
        return records.read(self.live, base)[1] if base else records.Record({})

    @cached_property
    def history(self) -> list[records.Revision]:
        release = self.release
        return records.history(self.live, release.name, release.namespace, release.driver) if release else []

    @cached_property
    def unfinished(self) -> list[records.Revision]:
        return revisions.unfinished(self.live, self.history)

    @cached_property
    def recorded(self) -> tuple[Document, ...]:
        return baseline.of(self.live, self.release) if self.release else ()

    @cached_property
    def values(self) -> ReleaseValues:
        given = self.declared.flags if self.declared and self.installs else ()
        rest = self.request.chart.model_copy(update={"values": self.request.chart.values[len(self.in_git) :]})
        request, is_declared = replace(self.request, chart=rest), bool(self.declared)
        return ReleaseValues(request, self._with_values, self.path, self._was_under, given, is_declared)

    @property
    def in_git(self) -> list[str]:
        """The owner's files of values that the chart lacks. The user's first files stand for them, in order."""
        return self.declared.unread(self.request.archive.chart.files) if self.declared and self.installs else []

    @property
    def owners_values(self) -> Obj | None:
        given = {name: text.encode() for name, text in zip(self.in_git, self.request.chart.values, strict=False)}
        return self.declared.values({**self.request.archive.chart.files, **given}) if self.declared else None

    @property
    def server_side(self) -> bool:
        """Whether this run's Helm applies on the server."""
        return self.record.server_side and not (self.release and self.declared)

    @property
    def _with_values(self) -> records.Record:
        """What an owner declares counts for more than what it last installed."""
        values = self.owners_values if self.release else None
        return self.record if values is None else records.Record(self.record.release | {"config": values})

    @cached_property
    def settings(self) -> Settings:
        return self._settings(self.request.to_namespace)

    @cached_property
    def rendering(self) -> Rendering:
        documents = pins.pinned(self._unpinned.documents, self.passwords.pins, self.namespace)
        return replace(self._unpinned, documents=tuple(documents))

    def twice(self) -> tuple[Rendering, Rendering]:
        return self._unpinned, self._rendered(self._asked)

    @cached_property
    def passwords(self) -> Passwords:
        if not (self.installs and passwords.may_generate(self.request.archive.chart, self._asked)):
            return Passwords()
        return self._passwords()

    def _passwords(self) -> Passwords:
        runs_hooks = not flags.is_on(self._asked.flags, "--no-hooks")
        return passwords.find(self.twice(), self.installed, self.record, runs_hooks)

    @cached_property
    def installed(self) -> Manifest:
        return self.manifest(self.recorded)

    @cached_property
    def deployed(self) -> Manifest:
        """`installed`, without what failed revisions have left."""
        return self.manifest(manifest.parse(self.record.manifest))

    @cached_property
    def rendered(self) -> Manifest:
        """With the user's post-renderer, and without ours."""
        return self.manifest(self.rendering.documents)

    @cached_property
    def unasked(self) -> Manifest:
        """The new chart, as if the user had given this upgrade no values and no post-renderer."""
        return self.manifest(self._unasked.documents)

    def rendered_with(self, values: str) -> Manifest:
        chart = self._chart.model_copy(update={"values": (*self._chart.values, values)})
        return self.manifest(self._rendered(chart).documents)

    def upgraded(self, snapshot: ReleaseSnapshot) -> Manifest:
        """As Helm will record it."""
        return self.manifest(adjusted(self.rendering.documents, Adjustments.of(snapshot, forward=True)))

    def manifest(self, documents: Sequence[Document]) -> Manifest:
        return Manifest(self.live, documents, self.namespace)

    def fates(self, snapshot: ReleaseSnapshot) -> list[Fate]:
        moved = [member.ref for member in snapshot.move.snapshot.original.members] if snapshot.move else []
        new = self.upgraded(snapshot)
        return list(
            fates(self.live, self.installed, new, moved, {k: v for k, v in self._heirs.items() if v in new.refs})
        )

    @cached_property
    def hooks(self) -> UpgradeHooks | None:
        """None where this run has Helm run none."""
        if not self.release or flags.is_on(self._chart.flags, "--no-hooks"):
            return None
        as_install = partial(render, self.helm, self.request.archive, self._chart, as_install=True)
        return UpgradeHooks(self.live, self.rendering, as_install, self.name, self.namespace)

    @cached_property
    def crds(self) -> CrdChanges:
        owner, chart = (self.name, self.namespace), self.request.archive.chart.metadata
        return CrdChanges(
            self.live, self.record, self.installed, self.rendered, self.rendering, owner, self._own_folders, chart
        )

    @property
    def managed(self) -> list[Obj]:
        """Live objects whose marks tell whether a GitOps tool owns the release."""
        refs = [ref for ref in self.installed.refs if ref.kind == kinds.DEPLOYMENT] or list(self.installed.refs)[:3]
        return list(filter(None, map(self.live.get, refs)))

    @property
    def has_work(self) -> bool:
        config = self.record.release.get("config") or {}
        if self.path or self.versions[1:] or self.crds.differ or self.values.combined(self.settings) != config:
            return True
        old, new = self.installed, self.rendered
        if any(drift.differences(self.live, old, [])):
            return True
        filled = tuple(placeholders.find(self.live, old, new))
        how = Adjustments(
            release_namespace=self.namespace, filled=filled, left_out=tuple(self._others_namespaces(None))
        )
        old, new = (self.manifest(adjusted(side.documents, how)) for side in (old, new))
        return old.refs.keys() != new.refs.keys() or any(old.whole(ref) != new.whole(ref) for ref in new.refs)

    def snapshot(self, move_to: MoveTo) -> ReleaseSnapshot:
        live, documents, hooks = self.live, self.rendering.documents, self.hooks
        live.read_ahead(methodcaller("get", ref) for ref in (*self.installed.refs, *self.rendered.refs))
        move, operator, side = self._operator_plan(move_to)
        before = action.prepared(self._actions("before"), live)
        after, doomed = action.prepared(self._actions("after"), live, before), action.doomed(before)
        adopted = self._adopted(doomed | {member.ref for member in move.snapshot.moved.members} if move else doomed)
        of_operator = [member.ref for member in side.members] if side else []
        others, rolled = controllers.find(
            live, self.installed, self.rendered, self._heirs, of_operator, [each.ref for each in adopted]
        )
        causes = restarts.causes(live, self.path, self._plan, self.recorded, documents)
        protected = tuple(dict.fromkeys((*self._always_protected, *self.dropped())))
        for_hooks = tuple(need.body for need in hooks.needs if need.body) if hooks else ()
        written = (*(each.ref("") for each in self.rendering.crds), *self.rendered.refs)
        written += tuple(map(Ref.of, (*for_hooks, *(hooks.objects if hooks else ()))))
        handed_over = {side.deployment for each in (operator, *others) if each for side in (each.before, each.after)}
        was_deployed = not self.unfinished or bool(records.deployed(self.history))
        rollouts = Rollouts(self.deployed, self.installed, self.rendered, handed_over, was_deployed)
        replaced = tuple(self._replaced(operator, [each.ref for each in adopted]))
        # A plan that deletes one of these says what the run does anyway, and with no pod lost.
        spared = {each.before.deployment for each in (operator, *others) if each} | {each.ref for each in replaced}
        waits = not self._new_controller  # a bundle's plans say what must run
        guard = self._guard([each for each in (operator, *others) if each])
        owners = gitops.owners(live, self.managed)
        unguarded = guard_survey.obstacle(live, guard) if guard else ""
        return ReleaseSnapshot(
            guard=None if unguarded else guard,
            unguarded=unguarded,
            groups=tuple(sorted({group for group, _ in self.brought_kinds})),
            applied=self.applied(move),
            owners=tuple(each.ref for each in owners if each.ref),
            automated=tuple(each.ref for each in owners if each.ref and each.automated),
            pauses_owners=self.request.pause_owner,
            path=self.versions,
            asked=self.request.digest,
            chart=self._chart,
            release=self.release,
            controller=self._new_controller,
            protected=protected,
            crds=self.crds.digests,
            crds_before=self.crds.copies,
            crds_packed=self.crds.packed,
            crds_changed=tuple(self.crds.changed),
            crds_metadata=self.crds.metadata,
            versions=self.crds.versions,
            move=move,
            succession=operator,
            controllers=others,
            rolled=rolled,
            restart_causes=causes,
            restarts=restarts.exposed(live, causes),
            allow_restarts=self.request.allow_restarts,
            settings=tuple(f"{paths.joined(path)}={_spelled(value)}" for path, value in self.settings.items()),
            warnings=tuple(dict.fromkeys(self.values.warnings)),
            left_out=tuple(self._others_namespaces(move)),
            for_hooks=for_hooks,
            hooks=tuple(ref for ref, _ in hooks.runners) if hooks else (),
            inventory=inventory.outlined(live, written, protected),
            adopted=adopted,
            replaced=replaced,
            filled=tuple(placeholders.find(live, self.installed, self.rendered)),
            pins_back=self.passwords.pins_back,
            passwords_in=self.passwords.kept_in,
            before=tuple(each.sparing(spared) for each in before),
            after=after,
            deployments=rollouts.forward if waits else (),
            deployments_before=rollouts.backward if waits else (),
            ready_before=rollouts.ready_of_degraded if waits else {},
            unproven=tuple(ref for ref in rollouts.of_failed_revisions if ref.kind != kinds.DAEMON_SET),
            kept=protection.on_request(self.history, self.installed, self.rendered),
            edited=tuple(edits.made_before(self.deployed)) if self.release and not operator and waits else (),
            replaced_by_hooks=tuple(hooks.replaced) if hooks else (),
            unfinished=tuple(each.number for each in self.unfinished),
            services=webhooks.services(self.installed, self.rendered) if waits else (),
            grown=tuple(claim for each in replaced for claim in claims.to_grow(live, each)),
            new_pods=tuple(ref for ref in rollouts.new_pods if self.installed.same(ref)),
            plans=tuple(plan.name for plan in self.path),
            afterwards=tuple(
                each for plan in self.path if plan != self._plan and not plan.operator for each in plan.afterwards
            ),
        )

    @property
    def brought_kinds(self) -> set[tuple[str, str]]:
        """The group and the kind of each of the chart's CRDs."""
        crds = (
            each.obj for each in (*self.rendering.crds, *self.rendering.documents) if each.obj["kind"] == kinds.CRD.name
        )
        return {(dig(each, "spec", "group"), dig(each, "spec", "names", "kind")) for each in crds}

    def dropped(self) -> list[Ref]:
        """The CRDs and Namespaces that Helm would delete."""
        return self.installed.dropped_by(self.rendered, (kinds.CRD.name, kinds.NAMESPACE.name))

    # A product that bundles an operator has more to say in these.

    @property
    def _was_under(self) -> paths.Path:
        return ()

    @property
    def _own_folders(self) -> tuple[str, ...]:
        return ()

    @property
    def _heirs(self) -> dict[Ref, Ref]:
        """The successors that are known, whatever their names."""
        return {}

    @property
    def _new_controller(self) -> Ref | None:
        return None

    @property
    def _always_protected(self) -> Iterable[Ref]:
        return ()

    def _operator_plan(self, move_to: MoveTo) -> tuple[NestedMove | None, Succession | None, Side | None]:
        """The operator's move, its hand-overs around Helm's run, and the operator as it is now."""
        if self.request.to_namespace:
            raise BadInput(
                f"--to-namespace is for a chart that bundles an operator, and no plan says that {self._product} does.",
                "Leave it out. To move an operator, see the plan move-operator.",
            )
        return None, None, None

    def _settings(self, namespace: str | None) -> Settings:
        settings = {}
        for restart in (each for plan in self.path for each in plan.restarts):
            key = self.request.under + paths.split(restart.avoid.value) if restart.avoid else ()
            if (
                restart.avoid
                and not self.values.is_set(key)
                and restarts.exposed(self.live, [restarts.cause_of(restart)])
            ):
                settings[key] = restart.avoid.text
        return self.values.pinned | settings

    # The rest holds for every release.

    @property
    def _plan(self) -> ReleasePlan:
        return self.request.plan

    @property
    def _product(self) -> str:
        return self._plan.release.product

    @cached_property
    def _found(self) -> Installed:
        return releases.chosen(self.live, self._product, self.release_name, self.request.namespace)

    def _guard(self, successions: Sequence[Succession]) -> Guard | None:
        if self.request.allow_restarts or not self.installs:
            return None
        return guard_survey.needed(self.live, self.installed, self.rendered, successions, self.allowed_by)

    def _numbers(self, field: str) -> tuple[str, str]:
        before = self._found.chart_version if field == "version" else self._found.app_version
        return before.removeprefix("v"), str(self.request.archive.chart.metadata.get(field) or "").removeprefix("v")

    def _refuse_downgrade(self) -> None:
        before, after = self.versions[0], self.versions[-1]
        if self._found.chart == self._product and is_downgrade(before, after):
            raise downgrade(before, after)

    def _actions(self, when: str) -> Iterator[PlanAction]:
        return (each.placed(self.name, self.namespace) for plan in self.path for each in getattr(plan, when))

    def _adopted(self, spoken_for: Collection[Ref]) -> tuple[Adopted, ...]:
        givers = [pattern for plan in self.path for pattern in plan.takes_over]
        if not (self.release and (self.request.adopt or givers)):
            return ()
        new = (ref for ref in self.rendered.refs if not self.installed.same(ref) and ref not in spoken_for)
        refs = (ref for ref in new if ref.kind != kinds.NAMESPACE and self.live.serves(ref.kind))
        return tuple(adoption.find(self.live, refs, self.release, self.request.adopt, givers))

    def _replaced(self, operator: Succession | None, adopted: Collection[Ref]) -> Iterator[Replaced]:
        for ref in (ref for ref in self.rendered.refs if self.installs and ref.kind.name in immutable.KINDS):
            found = self.live.get(ref) if self.installed.same(ref) or ref in adopted else None
            if operator and (member := operator.resting.member(ref)):  # where a move will have put it
                found = member.body
            recorded, wanted = self.installed.obj(self.installed.same(ref)), self.rendered.whole(ref)
            if found and (fields := immutable.changed(found, wanted, recorded)):
                yield Replaced(before=declared(found), after=wanted, fields=tuple(fields))

    def _others_namespaces(self, move: NestedMove | None) -> Iterator[Ref]:
        """Helm would refuse them, and in the release they would go with `helm uninstall`."""
        adopted = move and move.snapshot.moved.namespace_body
        for ref in (ref for ref in self.rendered.refs if ref.kind == kinds.NAMESPACE and not self.installed.same(ref)):
            found = self.live.get(ref)
            owners = [records.owner_of(each) for each in (found, adopted) if each and Ref.of(each) == ref]
            if found and (self.name, self.namespace) not in owners:
                yield ref

    @cached_property
    def _asked(self) -> Chart:
        return self._here(self.values.chart(self.settings))

    @cached_property
    def _unpinned(self) -> Rendering:
        self.live.read_ahead([lambda ahead: ahead.find(kinds.CRD)])  # while Helm renders
        return self._rendered(self._asked)

    @cached_property
    def _chart(self) -> Chart:
        return self._asked.model_copy(update={"pins": self.passwords.pins})

    @cached_property
    def _unasked(self) -> Rendering:
        chart = self._here(self.values.unasked(self.settings if self.path else self._settings(None)))
        return self.rendering if chart == self._asked else self._rendered(chart)

    def _here(self, chart: Chart) -> Chart:
        overlay = self.declared.overlay(self.managed[0]) if self.declared and self.installs else None
        return chart.model_copy(update={"release": self.name, "namespace": self.namespace, "overlay": overlay})

    def _rendered(self, chart: Chart) -> Rendering:
        if not self.release:
            return render(self.helm, self.request.archive, chart)
        # The run first writes a deployed revision where there is none, and a temporary one for what failed ones left.
        ours = (not records.deployed(self.history)) + (self.recorded != manifest.parse(self.record.manifest))
        return with_new_crds(self.live, self.helm, self.request.archive, chart, self.release.revision + ours + 1)


def _spelled(value: object) -> str:
    """A wrapper's value may be any text."""
    return str(value).lower() if isinstance(value, bool) else str(redacted(value))
