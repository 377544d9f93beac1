"""Whether Helm and the API server accept all that an upgrade writes. Each is asked by a dry run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from llmaz_migrate.engine.dry_run import DryRun, Trial
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.rehearsal import Rehearsal, StepPreview
from llmaz_migrate.handover.gates.pod_admission import is_undecided, try_pod
from llmaz_migrate.helm import flags, records
from llmaz_migrate.helm.program import HelmFailed
from llmaz_migrate.kinds.upgrade import adoption
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps.by_helm import STEP as HELM_STEP
from llmaz_migrate.kinds.upgrade.steps.controllers import adjustments
from llmaz_migrate.kinds.upgrade.steps.helm_tasks import HelmUpgrade
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.kube.errors import Conflict
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import create, update
from llmaz_migrate.model.findings import Finding, Findings, error
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.release import baseline
from llmaz_migrate.release.manifest import Manifest, as_patched

_BY_HELM = "Helm writes it"
_REMEDY = "Correct the values or the chart, or the rule that refuses it."
_REMEDY_FOR_CONFLICTS = "Give the same setting as a value, or let Helm overwrite it: --force-conflicts"
_ADOPT = "To take it into the release, add --adopt; a rollback gives it back."
_CONFLICT = re.compile(r'conflicts? with "([^"]+)"')
# Helm makes these before the objects that name them.
_FIRST = (kinds.NAMESPACE, kinds.CRD, kinds.PRIORITY_CLASS, kinds.SERVICE_ACCOUNT, kinds.CLUSTER_ROLE, kinds.ROLE)


@dataclass(frozen=True)
class Acceptance:
    survey: Survey
    snapshot: UpgradeSnapshot
    steps: Sequence[StepPreview]
    reading: Reading

    @cached_property
    def trials(self) -> list[Trial]:
        """The run's own writes, with Helm's in their place among them."""
        tried = []
        with DryRun(self.reading.clusters) as dry_run:
            for step in self.steps:
                tried += [dry_run.of(step.name, change) for change in step.changes]
                if step.name == HELM_STEP:
                    tried += self._helms(dry_run)
        return tried

    def findings(self) -> Findings:
        yield from self._in_the_way.values()
        for trial in self.trials:
            if trial.result == "rejected":
                who = "Helm" if trial.change.why == _BY_HELM else f"The step {trial.step}"
                yield error(
                    "rejected",
                    f"{who} would {trial.change.verb} {trial.change.target}, and the API server rejects that: "
                    f"{trial.detail}",
                    _REMEDY_FOR_CONFLICTS if _CONFLICT.search(trial.detail) else _REMEDY,
                )
        yield from self._helms_verdict()

    @cached_property
    def record(self) -> records.Record | HelmFailed | None:
        """What Helm's own dry run says. It stops at the first fault, so it is spared those that our steps remove."""
        survey, release = self.survey, self.snapshot.release
        history = records.history(self.reading, release) if release else []
        if not history or history[-1].pending or self._in_the_way:
            return None
        if history[-1].ref.namespace != survey.installed.namespace:  # Helm cannot see it until the run lends it a copy
            return None
        unserved = [ref for ref in self.survey.diff.new.refs if not survey.live.serves(ref.kind)]
        adopted = [ref for ref in self.survey.diff.new.refs if self._obstacle(self.reading, survey.diff.old, ref)]
        how = adjustments(self.snapshot, forward=True, to_stand_ins=False)
        how = how.model_copy(update={"left_out": (*how.left_out, *unserved, *adopted)})
        try:
            return HelmUpgrade(survey.desired.helm, survey.request.archive, self.snapshot.chart, how, "dry").dry_run()
        except HelmFailed as failure:
            return failure

    def _helms_verdict(self) -> Findings:
        if isinstance(record := self.record, HelmFailed):
            yield error("helm-rejected", f"Helm's own dry run fails: {record}", _REMEDY)
        elif record and len(record.packed) > records.SECRET_LIMIT:
            yield error(
                "helm-record-too-large",
                f"Helm's record of the new revision takes {len(record.packed):,} bytes, and can have 1 MiB.",
                "Switch off the parts of the chart that you do not use.",
            )

    @cached_property
    def _before_helm(self) -> Rehearsal:
        names, rehearsal = [step.name for step in self.steps], Rehearsal(self.reading)
        rehearsal.replay(self.steps[: names.index(HELM_STEP) + 1] if HELM_STEP in names else ())
        return rehearsal

    @property
    def _release(self) -> tuple[str, str]:
        return self.survey.installed.name, self.survey.installed.namespace

    @cached_property
    def _old(self) -> Manifest:
        """A move rewrites the record."""
        release = self.snapshot.release
        return self.survey.diff.manifest(baseline.of(self._before_helm, release) if release else ())

    @cached_property
    def _in_the_way(self) -> dict[Ref, Finding]:
        found = {}
        for ref in self.survey.diff.new.refs if self.snapshot.release else ():
            if obj := self._obstacle(self._before_helm, self._old, ref):
                found[ref] = self._refusal(ref, obj)
        return found

    def _refusal(self, ref: Ref, obj: Obj) -> Finding:
        owner, remedy = (
            records.owner_of(obj),
            "Turn off that part of the chart, or give it another name, in your values.",
        )
        if owner and owner != self._release:
            whose = f"belongs to the release {owner[0]} in {owner[1]}"
            exists = records.find_release(self.reading, *owner)
            remedy += (
                " Or let a plan hand it over, with `takes_over`."
                if exists
                else f" That release has no record. {_ADOPT}"
            )
        elif controller := adoption.controller_of(obj):
            whose = f"belongs to {controller}"
        else:
            whose, remedy = "belongs to no release", f"{_ADOPT} Or remove it, or turn off that part of the chart."
        return error(
            "object-in-the-way",
            f"The chart renders {ref}, which exists and {whose}. Helm would refuse the upgrade.",
            remedy,
        )

    def _obstacle(self, live: Reading | Rehearsal, old: Manifest, ref: Ref) -> Obj | None:
        found = None if old.same(ref) or not self.reading.serves(ref.kind) else live.get(ref)
        return None if found and adoption.is_marked(found, *self._release) else found

    def _helms(self, dry_run: DryRun) -> Iterator[Trial]:
        survey, hooks = self.survey, self.survey.desired.hooks
        replaced = (
            {hooks.ref(each) for each in survey.desired.rendering.hooks if each.is_deleted_before_creation}
            if hooks
            else ()
        )
        for ref in sorted(self.survey.diff.new.refs, key=lambda ref: ref.kind not in _FIRST):
            if ref not in self._in_the_way:
                yield from self._of_object(dry_run, ref)
        for obj in sorted(hooks.objects if hooks else (), key=lambda obj: Ref.of(obj).kind not in _FIRST):
            send = partial(self._create_hook, obj, Ref.of(obj) in replaced)
            yield (trial := dry_run.of(HELM_STEP, create(obj, _BY_HELM), send))
            if obj["kind"] == kinds.JOB.name and trial.result == "accepted":
                yield from self._of_pods(dry_run, obj)

    def _of_object(self, dry_run: DryRun, ref: Ref) -> Iterator[Trial]:
        server_side = self.survey.installed.is_server_side
        marked = records.ownership_metadata(*self._release)
        wanted = merged(self.survey.diff.new.whole(ref), marked)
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
                yield (trial := dry_run.of(HELM_STEP, change, partial(self._apply, wanted) if server_side else None))
            if ref in self.snapshot.awaited and trial.result == "accepted":
                yield from self._of_pods(dry_run, wanted)

    def _of_pods(self, dry_run: DryRun, owner: Obj) -> Iterator[Trial]:
        """The owner is accepted even where the namespace refuses its pods."""
        answer = try_pod(self.reading, owner)
        if not (
            answer.ok or is_undecided(answer) or answer.status >= 500 or "cannot create resource" in answer.message
        ):
            pod = kinds.POD.new(f"{Ref.of(owner).name}-*", Ref.of(owner).namespace)
            yield dry_run.judged(HELM_STEP, create(pod, _BY_HELM), answer.message)

    def _create_hook(self, obj: Obj, replaces: bool) -> None:
        try:
            self.reading.clusters.home.create(obj, dry_run=True)
        except Conflict:  # the last thing that the server looks at
            if not (replaces or self.survey.installed.is_server_side):
                raise

    def _apply(self, wanted: Obj) -> None:
        """As Helm 4 does. Our own fields are no obstacle, since the run gives them to Helm first."""
        client, forced = self.reading.clusters.home, flags.is_on(self.snapshot.chart.flags, "--force-conflicts")
        forced = forced or any(each.ref == Ref.of(wanted) for each in self.snapshot.adopted)
        try:
            client.apply(wanted, "helm", force=forced, dry_run=True)
        except Conflict as conflict:
            # The marks of ownership are changed before Helm runs, too.
            others = (each for each in conflict.causes if "meta.helm.sh/release-name" not in each.get("field", ""))
            managers = {name for each in others for name in _CONFLICT.findall(each.get("message", ""))}
            if not conflict.causes or managers - {marks.FIELD_MANAGER}:
                raise
            client.apply(wanted, "helm", force=True, dry_run=True)
