"""The steps of an upgrade and of its rollback, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from llmaz_migrate.gitops import change
from llmaz_migrate.helm import pins
from llmaz_migrate.helm.keep import unkeep
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.procedure import RunOptions
from llmaz_migrate.kinds.upgrade import claims, owners, protection
from llmaz_migrate.kinds.upgrade.actions import action
from llmaz_migrate.kinds.upgrade.checks.crds import StillFit
from llmaz_migrate.kinds.upgrade.guard.steps import GuardSteps
from llmaz_migrate.kinds.upgrade.hand_over.own_rollout import OwnRollout
from llmaz_migrate.kinds.upgrade.hand_over.sides import Sides
from llmaz_migrate.kinds.upgrade.hand_over.steps import HandOvers
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps import by_apply, by_helm
from llmaz_migrate.kinds.upgrade.steps.around_install import AroundInstall, rolled_out
from llmaz_migrate.kinds.upgrade.steps.crds import CrdSteps
from llmaz_migrate.kinds.upgrade.steps.installer import Installer
from llmaz_migrate.kinds.upgrade.webhooks import WebhooksAvailable
from llmaz_migrate.model.actions import Elapsed, Step, hiding
from llmaz_migrate.model.words import some

_WRAPPER = "the wrapper's steps"
_INSTALL = "helm, or apply"

_UPGRADE = (
    *("pause", "protect", "before", _WRAPPER, "make-way", "crds"),
    *("pin", "guard", _INSTALL, "route", "lead", "restore", "verify", "trial"),
    # The upgrade is verified by now. The claims come last, since they cannot shrink again.
    *("after", "storage", "claims", "git-file"),
)
_ROLLBACK = (
    *("pause", "protect", "after", "make-way"),
    *("pin", _INSTALL, "route", "lead", "restore", "crds", _WRAPPER, "verify"),
    *("storage", "before", "guard", "unprotect"),
)
# For a run that installs nothing, and only prepares the cluster for the owner's next sync.
_PREPARATION = ("pause", "protect", _WRAPPER, "make-way", "crds")
_UNDOING_PREPARATION = ("pause", "protect", _WRAPPER)


@dataclass(frozen=True)
class Steps:
    snapshot: UpgradeSnapshot
    forward: bool
    run_options: RunOptions
    installer: Installer | None
    rendering: Callable[[], Rendering]

    def in_order(self, of_wrapper: Sequence[Step]) -> list[Step]:
        """A wrapper's steps run while the release has its previous version. In a rollback they verify the result."""
        snapshot = self.snapshot
        own, secrets = self._of_any_run(), pins.secrets_in(snapshot.chart.pins)
        order: tuple[str, ...] = _PREPARATION if self.forward else _UNDOING_PREPARATION
        if installer := self.installer:
            gates = [WebhooksAvailable(snapshot.services, snapshot.failing_webhooks)] if snapshot.services else []
            around = AroundInstall(snapshot, self._hand_overs(installer), self.forward, self._patience, gates)
            order = _UPGRADE if self.forward else _ROLLBACK
            own += [*self._of_install(around), *self._of_plans(around), *self._of_guard(installer)]
            own = [step for step in own if self.forward or not of_wrapper or step.name != "verify"]
            of_wrapper = [replace(one, actions=partial(around.at_previous_version, one.actions)) for one in of_wrapper]
        by_name = {_INSTALL if step.name in (by_helm.STEP, by_apply.STEP) else step.name: [step] for step in own}
        by_name[_WRAPPER] = list(of_wrapper)
        if self.forward and snapshot.irreversible and _INSTALL in order:
            for name in order[order.index(_INSTALL) :]:
                by_name[name] = [replace(step, undo_on_failure=False) for step in by_name.get(name, ())]
        return [hiding(step, secrets) for name in order for step in by_name.get(name, ())]

    def _of_any_run(self) -> list[Step]:
        snapshot, crds, git = self.snapshot, self._crds, self.snapshot.owners.git
        steps = [
            Step("protect", partial(protection.protect, snapshot, self.run_options.run_id, self.forward)),
            Step("crds", crds.apply),
        ]
        if snapshot.owners.refs:
            steps.append(Step("pause", partial(owners.pause, snapshot)))
        if snapshot.crds.versions:
            steps += [Step("make-way", crds.make_way), Step("storage", crds.store, undo_on_failure=False)]
        if growing := [each for each in snapshot.claims if not each.obstacle]:
            steps.append(Step("claims", partial(claims.grow, growing), undo_on_failure=False))
        if annotated := protection.needless_after_rollback(snapshot):
            steps.append(Step("unprotect", partial(unkeep, refs=annotated)))
        if git and git.file:
            steps.append(Step("git-file", partial(change.edit_file, git), undo_on_failure=False))
        return steps

    def _hand_overs(self, installer: Installer) -> HandOvers:
        held, staying, own_rollouts = list[Sides](), list[Sides](), []
        for each in self.snapshot.controllers:
            one = Sides(each, self.forward, self.run_options.run_id, self._wait, self._crds.conversions(each))
            if each.strategy == "rollout":
                gate = rolled_out(self.snapshot, one.target.deployment, self.forward, self._patience)
                own_rollouts.append(OwnRollout(each, gate, self.run_options.run_id))
            else:
                (held if each.is_held else staying).append(one)
        return HandOvers(held, staying, own_rollouts, installer, self._wait)

    def _of_install(self, around: AroundInstall) -> list[Step]:
        snapshot, version, hand_overs = self.snapshot, "new" if self.forward else "previous", around.hand_overs
        held = [each for each in hand_overs.held if each.target.replicas]
        names = some(each.controller.name for each in held)
        running = some(each.controller.name for each in held if each.source.replicas)
        is_called = any(each.target.selectors for each in held)
        command = f"helm upgrade to chart {snapshot.chart.version}" if self.forward else "helm rollback"
        name, install = (by_helm.STEP, command) if snapshot.release else (by_apply.STEP, f"apply the {version} objects")
        return [
            Step("pin", hand_overs.pin, summary=running and f"keep the running pods of {running} serving and leading"),
            Step(name, partial(self._crds.install, hand_overs), summary=install),
            Step(
                "route",
                hand_overs.route,
                summary=names and f"wait for the {version} pods of {names}" + ", and send requests to them" * is_called,
            ),
            Step("lead", hand_overs.lead, summary=running and "stop the old pods, and release their Leases"),
            Step("restore", around.restore, summary=names and "restore the chart's own selectors and rollout settings"),
            Step("verify", around.verify, summary="wait for ready pods and available webhooks"),
        ]

    def _of_plans(self, around: AroundInstall) -> list[Step]:
        # Only the previous CRD has the fields that a patch removed, so every patch is undone last.
        late = () if self.forward else tuple(each for each in self.snapshot.after if each.action.patch)
        first = [each for each in (*self.snapshot.before, *late) if each.action.writes]
        last = [each for each in self.snapshot.after if each.action.writes and each not in late]
        before, after = (partial(action.apply if self.forward else action.undo, each) for each in (first, last))
        before = partial(around.at_previous_version, before) if self.forward else before
        return [step for step, actions in ((Step("before", before), first), (Step("after", after), last)) if actions]

    def _of_guard(self, installer: Installer) -> list[Step]:
        snapshot, seconds = self.snapshot, self._seconds("restart-trial")
        if not snapshot.guard:
            return []
        settled = Elapsed(self._wait, "every API server has had time to see the guard")
        wait = settled if snapshot.guard_must_settle else None
        guard = GuardSteps(snapshot.guard, installer, self.run_options.run_id, snapshot.options, seconds, wait)
        return guard.steps(self.forward)

    @property
    def _crds(self) -> CrdSteps:
        still_fit = partial(StillFit, self.snapshot, self.run_options.skipped_checks)
        return CrdSteps(self.snapshot, self.forward, self.run_options.run_id, self.rendering, self._wait, still_fit)

    @property
    def _patience(self) -> float:
        return self._seconds("gate-timeout")

    @property
    def _wait(self) -> float:
        return self._seconds("api-server-wait")

    def _seconds(self, timing: str) -> float:
        return float(self.run_options.parameters[timing])
