"""Whether Helm and the API server accept all that an upgrade writes, by dry runs."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from llmaz_migrate.engine.dry_run import DryRun, Trial
from llmaz_migrate.engine.read_only import ReadOnlyReading
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.handover.gates.pod_admission import is_undecided
from llmaz_migrate.helm import flags, notes, records
from llmaz_migrate.helm.program import HelmFailed
from llmaz_migrate.kinds.upgrade import adoption
from llmaz_migrate.kinds.upgrade.steps.by_helm import STEP as HELM_STEP
from llmaz_migrate.kinds.upgrade.steps.helm_commands import HelmUpgrade
from llmaz_migrate.kinds.upgrade.steps.installer import adjustments
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Conflict
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import create, update
from llmaz_migrate.model.findings import Finding, Findings, error
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.model.redaction import without_texts
from llmaz_migrate.operators.quotas import EXCEEDED, try_pod
from llmaz_migrate.operators.room import fits_full_quota
from llmaz_migrate.release import baseline
from llmaz_migrate.release.history import RunHistory
from llmaz_migrate.release.manifest import Manifest, as_patched

_BY_HELM = "Helm writes it"
_REMEDY = "Correct the values or the chart, or the admission policy that rejects it."
_REMEDY_FOR_CONFLICTS = "Give the same setting as a value, or let Helm overwrite it: --force-conflicts"
_ADOPT = "To adopt it into the release, add --adopt; a rollback undoes that."
_CONFLICT = re.compile(r'conflicts? with "([^"]+)"')
# Helm creates these before the objects that refer to them.
_FIRST = (kinds.NAMESPACE, kinds.CRD, kinds.PRIORITY_CLASS, kinds.SERVICE_ACCOUNT, kinds.CLUSTER_ROLE, kinds.ROLE)


class Acceptance:
    """Starts the API server's dry runs and Helm's in parallel, since each takes seconds."""

    def __init__(self, survey: Survey, steps: Sequence[StepPreview], reading: Reading) -> None:
        self.survey, self.steps, self.reading = survey, steps, reading
        self._trials, self._record = reading.started(self._try_writes), reading.started(self._try_helm)

    @property
    def trials(self) -> list[Trial]:
        return self._trials()

    @property
    def record(self) -> records.Record | HelmFailed | None:
        return self._record()

    @property
    def notes(self) -> tuple[str, str]:
        """The chart's notes, as installed and from Helm's dry run."""
        if not isinstance(record := self.record, records.Record):
            return "", ""
        passwords = self.survey.desired.passwords.texts
        installed, new = (
            without_texts(notes.shown(each), passwords) for each in (self.survey.installed.record, record)
        )
        return installed, new

    def findings(self) -> Findings:
        yield from self._conflicts.values()
        for trial in (each for each in self.trials if each.result == "rejected"):
            change, remedy = trial.change, _REMEDY_FOR_CONFLICTS if _CONFLICT.search(trial.detail) else _REMEDY
            who = "Helm" if change.why == _BY_HELM else f"The step {trial.step}"
            cause = f"{who} would {change.verb} {change.target}, and the API server rejects that: {trial.detail}"
            yield error("rejected", cause, remedy)
        if isinstance(record := self.record, HelmFailed):
            yield error("helm-rejected", f"Helm's own dry run fails: {record}", _REMEDY)
        elif record and len(record.packed) > records.SECRET_LIMIT:
            cause = f"The new release Secret would take {len(record.packed):,} bytes, and the limit is 1 MiB."
            yield error("helm-record-too-large", cause, "Turn off the parts of the chart that you do not use.")

    def _try_writes(self) -> list[Trial]:
        """The dry runs of the run's writes and of Helm's, in order."""
        may_send = self.reading.may_send if isinstance(self.reading, ReadOnlyReading) else None
        tried, dry_run = [], DryRun(self.reading.clusters, may_send)
        for step in self.steps:
            tried += [dry_run.of(step.name, change) for change in step.changes]
            if step.name == HELM_STEP:
                tried += self._helms_writes(dry_run)
        return tried

    def _try_helm(self) -> records.Record | HelmFailed | None:
        """The result of Helm's dry run. It stops at the first error, so objects that our steps repair are left out."""
        installed, desired, diff = self.survey.installed, self.survey.desired, self.survey.diff
        history = RunHistory(self.reading, installed.release, "").all() if installed.release else []
        if not history or history[-1].pending or self._conflicts:
            return None
        if history[-1].ref.namespace != installed.namespace:  # Helm cannot see the record until the run has copied it
            return None
        unserved = [ref for ref in diff.new.refs if not self.reading.serves(ref.kind)]
        adopted = [ref for ref in diff.new.refs if self._obstacle(self.reading, diff.old, ref)]
        how = adjustments(self.survey.snapshot, forward=True)
        how = how.model_copy(update={"left_out": (*how.left_out, *unserved, *adopted)})
        try:
            return HelmUpgrade(desired.helm, desired.archive, desired.chart, how, "dry").dry_run()
        except HelmFailed as failure:
            return failure

    @cached_property
    def _before_helm(self) -> Rehearsal:
        names, rehearsal = [step.name for step in self.steps], Rehearsal(self.reading)
        rehearsal.replay(self.steps[: names.index(HELM_STEP) + 1] if HELM_STEP in names else ())
        return rehearsal

    @cached_property
    def _old(self) -> Manifest:
        """The installed manifest just before Helm runs. A wrapper's steps may rewrite the record."""
        release = self.survey.installed.release
        return self.survey.diff.manifest(baseline.of(self._before_helm, release) if release else ())

    @cached_property
    def _conflicts(self) -> dict[Ref, Finding]:
        refs = self.survey.diff.new.refs if self.survey.installed.release else ()
        obstacles = {ref: self._obstacle(self._before_helm, self._old, ref) for ref in refs}
        return {ref: self._refusal(ref, obj) for ref, obj in obstacles.items() if obj}

    def _refusal(self, ref: Ref, obj: Obj) -> Finding:
        remedy = "Turn off that part of the chart, or rename the object, in your values."
        if (owner := records.owner_of(obj)) and owner != self.survey.installed.key:
            whose = f"belongs to the release {owner[0]} in {owner[1]}"
            by_plan, by_flag = "Or transfer it with `takes_over` in a plan.", f"That release does not exist. {_ADOPT}"
            remedy += f" {by_plan if records.find_release(self.reading, *owner) else by_flag}"
        elif controller := adoption.controller_of(obj):
            whose = f"belongs to {controller}"
        else:
            whose, remedy = "belongs to no release", f"{_ADOPT} Or remove it, or turn off that part of the chart."
        cause = f"The chart renders {ref}, which exists and {whose}. Helm would refuse the upgrade."
        return error("object-in-the-way", cause, remedy)

    def _obstacle(self, live: Reading | Rehearsal, old: Manifest, ref: Ref) -> Obj | None:
        found = None if old.same(ref) or not self.reading.serves(ref.kind) else live.get(ref)
        return None if found and adoption.has_ownership_metadata(found, *self.survey.installed.key) else found

    def _helms_writes(self, dry_run: DryRun) -> Iterator[Trial]:
        hooks = self.survey.desired.hooks
        for ref in sorted(self.survey.diff.new.refs, key=lambda ref: ref.kind not in _FIRST):
            if ref not in self._conflicts:
                yield from self._of_object(dry_run, ref)
        for obj in sorted(hooks.objects if hooks else (), key=lambda obj: Ref.of(obj).kind not in _FIRST):
            send = partial(
                self._create_hook, dry_run.clusters.home, obj, bool(hooks and Ref.of(obj) in hooks.recreated)
            )
            yield (trial := dry_run.of(HELM_STEP, create(obj, _BY_HELM), send))
            if obj["kind"] == kinds.JOB.name and trial.result == "accepted":
                yield from self._of_pods(dry_run, obj)

    def _of_object(self, dry_run: DryRun, ref: Ref) -> Iterator[Trial]:
        server_side = self.survey.installed.is_server_side
        wanted = merged(self.survey.diff.new.whole(ref), records.ownership_metadata(*self.survey.installed.key))
        served = self.reading.serves(ref.kind)
        found, before = (self.reading.get(ref), self._before_helm.get(ref)) if served else (None, None)
        if found and before:
            recorded = self._old.whole(same) if (same := self._old.same(ref)) else None
            wanted = merged(wanted, baseline.nulls_over(found, wanted))
            after = as_patched(self.reading, found, recorded, wanted, server_side)
            # The apply works only once the run has made Helm the owner of these.
            server_side &= not baseline.contradicting(found, recorded or {}, wanted)
            changes = [] if is_subset(after, found) and is_subset(found, after) else [*update(found, after, _BY_HELM)]
        else:
            changes = [create(wanted, _BY_HELM)]
        for change in changes:
            if found and not before:
                yield (trial := dry_run.again(HELM_STEP, change))
            else:
                send = partial(self._apply, dry_run.clusters.home, wanted) if server_side else None
                yield (trial := dry_run.of(HELM_STEP, change, send))
            if ref in self.survey.snapshot.awaited and trial.result == "accepted":
                yield from self._of_pods(dry_run, wanted)

    def _of_pods(self, dry_run: DryRun, owner: Obj) -> Iterator[Trial]:
        """The API server accepts a workload even if admission rejects its pods."""
        answer = try_pod(self.reading, owner)
        is_unknown = is_undecided(answer) or answer.status >= 500 or "cannot create resource" in answer.message
        if not (answer.ok or is_unknown or self._fits_full_quota(owner, answer.message)):
            pod = kinds.POD.new(f"{Ref.of(owner).name}-*", Ref.of(owner).namespace)
            yield dry_run.judged(HELM_STEP, create(pod, _BY_HELM), answer.message)

    def _fits_full_quota(self, owner: Obj, refusal: str) -> bool:
        """The dry run counts a new pod on top of the one that it replaces."""
        if (ref := Ref.of(owner)).kind != kinds.DEPLOYMENT or EXCEEDED not in refusal:
            return False
        its = (each for each in self.survey.snapshot.controllers if each.after.deployment == ref)
        makes_room = next((each.strategy != "surge" for each in its if each.is_held or each.makes_room), None)
        return fits_full_quota(self.reading, owner, self._old.obj(ref), refusal, makes_room)

    def _create_hook(self, client: Client, obj: Obj, replaces: bool) -> None:
        try:
            client.create(obj, dry_run=True)
        except Conflict:  # the API server checks for an existing object last
            if not (replaces or self.survey.installed.is_server_side):
                raise

    def _apply(self, client: Client, wanted: Obj) -> None:
        """Applies as Helm 4 does. Our own fields do not conflict, since the run transfers them to Helm first."""
        forced = flags.is_on(self.survey.snapshot.chart.flags, "--force-conflicts")
        forced = forced or any(each.ref == Ref.of(wanted) for each in self.survey.snapshot.adopted)
        try:
            client.apply(wanted, "helm", force=forced, dry_run=True)
        except Conflict as conflict:
            # The ownership annotations are changed before Helm runs, too.
            others = (each for each in conflict.causes if "meta.helm.sh/release-name" not in each.get("field", ""))
            managers = {name for each in others for name in _CONFLICT.findall(each.get("message", ""))}
            if not conflict.causes or managers - {marks.FIELD_MANAGER}:
                raise
            client.apply(wanted, "helm", force=True, dry_run=True)
