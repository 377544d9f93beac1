"""Installing the restart guard, the trial, and removing the guard."""

from dataclasses import dataclass

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.kinds.upgrade.guard import conditions, owners, policy
from llmaz_migrate.kinds.upgrade.guard.conditions import KindWatch
from llmaz_migrate.kinds.upgrade.guard.policy import Guard
from llmaz_migrate.kinds.upgrade.guard.trial import OnTrial
from llmaz_migrate.kinds.upgrade.steps.installer import Installer
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Actions, Elapsed, Gate, Note, Step, Verdict, waiting
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import name_of
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.pods import pods_of
from llmaz_migrate.model.words import in_utc, some
from llmaz_migrate.release.history import ReleaseState


def at_start(live: Live, guard: Guard) -> Guard:
    """The guard with the state that the trial compares with."""
    guard = guard.model_copy(update={"began": in_utc(live.now().timestamp())})
    guard = conditions.with_baselines(live, owners.with_owner_states(live, guard) if guard.accounts else guard)
    # Sorted and with one time for all, the states compress far better, so the journal has room for more.
    latest = max((each.edited for each in guard.owners.values()), default="")
    states = {uid: each._replace(edited=latest) for uid, each in sorted(guard.owners.items())}
    return guard.model_copy(update={"owners": states})


@dataclass(frozen=True)
class GuardSteps:
    guard: Guard
    installer: Installer
    run_id: str
    options: UpgradeOptions  # a resumed run may have turned off a part of the trial
    seconds: float
    settled: Elapsed | None  # None if a hand-over waits anyway before a new pod leads

    def steps(self, forward: bool) -> list[Step]:
        has_policy, denies = bool(self.guard.accounts), self.guard.denies(self.options)
        if not forward:
            return [Step("guard", self.remove, summary="remove the restart guard")] * has_policy
        blocking = "deny the new controller any restart of a workload" * denies
        parts = ["restarts"] * denies + ["unhealthy custom resources"] * self.guard.watches(self.options)
        then = ", then remove the restart guard" * denies
        watching = f"watch for {' and '.join(parts)} for {self.seconds:g} s{then}" if parts else ""
        guard, trial = Step("guard", self.install, summary=blocking), Step("trial", self.trial, summary=watching)
        return [guard, trial] if has_policy else [trial]

    def install(self, live: Live) -> Actions:
        if self.guard.denies(self.options):
            again = self.installer.state(live) != ReleaseState.PREVIOUS
            yield from policy.install(live, self.guard, self.run_id, again)
            yield from filter(None, [self.settled])

    def trial(self, live: Live) -> Actions:
        guard, denies = self.guard, self.guard.denies(self.options)
        if guard.accounts and not denies:
            yield from policy.remove(live, self.run_id, "restarts are allowed")
        # With no binding the trial has passed, and only the policy is left to remove.
        is_guarded = denies and bool(live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))))
        watches = [KindWatch(guard, crd) for crd in guard.watched if guard.watches(self.options)]
        if is_guarded or watches:
            yield (trial := OnTrial(guard, self.run_id, self.seconds, is_guarded, watches))
            yield from self._results(trial)
        if denies:
            yield from policy.remove(live, self.run_id, "the trial passed")

    def _results(self, trial: OnTrial) -> Actions:
        if counts := tuple(each.count for each in trial.watches if each.count):
            yield Note(f"Healthy custom resources: {some(counts, 20)}.", counts)
        if failures := [each.finding for each in trial.watches if each.is_failing]:
            ignored_by = self.guard.allowed_by.replace("allow-restarts", "ignore-conditions")
            raise StepFailed(
                f"The new version failed its trial. {' '.join(failures)}",
                f"See its release notes for a change that these objects need. To upgrade anyway, {ignored_by}.",
            )
        yield from (Note(each.finding) for each in trial.watches if each.finding)
        if rolled := sorted(each for each in trial.denied if each.kind != kinds.POD):
            yield Note(f"Users' changes were delayed, and now restart the pods of {some(rolled, 20)}.")
        if deleted := sorted(trial.denied.difference(rolled)):
            yield Note(f"The restart guard delayed the controller's deletion or eviction of {some(deleted, 20)}.")

    def remove(self, live: Live) -> Actions:
        """At the end of a rollback."""
        if live.get(kinds.POLICY_BINDING.ref(policy.name_for(self.run_id))):
            yield NewVersionGone(self.guard)
        yield from policy.remove(live, self.run_id, "the previous version leads again")


@dataclass(frozen=True)
class NewVersionGone(Gate):
    guard: Guard

    @property
    def reason(self) -> str:
        return "no pod of the new version runs"

    def check(self, live: Live, waited: float) -> Verdict:
        pods = (pod for each in self.guard.controllers for pod in pods_of(live, each))
        new = [pod for pod in pods if self.guard.is_new_version(pod)]
        return waiting(f"still running: {some(map(name_of, new))}") if new else DONE
