"""Applying the objects of one version, and pruning those of the other."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from llmaz_migrate.crds.folder import Established
from llmaz_migrate.gitops import pruning
from llmaz_migrate.gitops.applier import as_declared, recorded_in
from llmaz_migrate.handover.gates.objects import lasting
from llmaz_migrate.handover.retained import Installed
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.field_owners import assign, transfer_fields
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.upgrade import claims
from llmaz_migrate.kinds.upgrade.previous_crds import PreviousCrds
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps import recreate
from llmaz_migrate.kinds.upgrade.steps.installer import Holding, Installer, adjustments, outcome_of
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Note, Parallel, create, delete, update
from llmaz_migrate.model.bodies import content, recreatable
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, is_terminating
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.model.run import Run
from llmaz_migrate.release import baseline, immutable
from llmaz_migrate.release.adjustments import adjusted, declared_cas
from llmaz_migrate.release.applied import Applied
from llmaz_migrate.release.history import ReleaseState
from llmaz_migrate.release.manifest import Manifest, as_patched

STEP = "apply"
_LONGEST_ANNOTATION = 250_000
_LAST = (kinds.DEPLOYMENT, *immutable.KEEP_PODS, kinds.JOB, kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)


@dataclass(frozen=True)
class ByApply(Installer):
    snapshot: UpgradeSnapshot
    how: Applied
    forward: bool
    rendering: Callable[[], Rendering]  # a rollback does not need the new version

    def state(self, live: Live) -> ReleaseState:
        return self.how.state

    def outcome(self, live: Live) -> Installed:
        wanted = self._declared(live)
        return outcome_of(wanted, [each.target for each in self._prune(live, wanted) if isinstance(each, Change)])

    def install(self, live: Live, holding: Holding | None) -> Actions:
        if not holding:
            return
        yield from recreate.remove(live, self.snapshot, self.forward)
        declared, namespace = self._declared(live), self.snapshot.chart.namespace
        how = adjustments(self.snapshot, self.forward).model_copy(update={"holds": tuple(holding.holds)})
        wanted = Manifest(live, adjusted(declared.documents, how), namespace)
        yield Parallel((holding.settle(), holding.trust(declared_cas(wanted.documents, holding.holds))))
        first = [ref for ref in wanted.refs if ref.kind in (kinds.NAMESPACE, kinds.CRD)]
        for ref in first:
            yield from self._apply(live, wanted.whole(ref), declared.whole(ref))
        if names := tuple(ref.name for ref in first if ref.kind == kinds.CRD):
            yield Established(names)
        # New instances, since discovery may only now know which kinds are cluster-scoped.
        wanted, declared = replace(wanted), replace(declared)
        pruned = {Ref.of(each): each for each in self.how.pruned}
        for ref in sorted((ref for ref in wanted.refs if ref not in first), key=lambda ref: ref.kind in _LAST):
            if ref not in pruned or wanted.whole(ref) != declared.whole(ref):
                yield from self._apply(live, wanted.whole(ref), declared.whole(ref))
            elif not (yield from lasting(live, ref)):
                again = create(recreatable(pruned[ref]), "as it was before it was pruned")
                yield again if self.how.server_side else replace(again, manager=self.how.manager)
        yield from self._prune(live, wanted)

    def _prune(self, live: Live, wanted: Manifest) -> Iterator[Change | Note]:
        pruned = {Ref.of(each): each for each in self.how.pruned}
        others = map(Ref.of, self.how.previous) if self.forward else self.how.new
        for ref in (ref for ref in others if not wanted.same(ref) and ref.kind.name not in kinds.HOLD_DATA):
            found = live.get(ref) if live.serves(ref.kind) else None
            if not found or is_terminating(found) or pruning.exemption(found):
                continue
            if ref in pruned and _holds_data(ref.kind) and content(found) != content(pruned[ref]):
                yield Note(f"{ref} stays: it has changed since the run began, and a rollback could not restore that.")
            else:
                yield delete(found, "this version does not have it")

    def finish_install(self, live: Live) -> Actions:
        if self.how.server_side and (self.snapshot.controllers or self.must_run(live)):
            declared = self._declared(live)
            for ref in declared.refs:
                if live.serves(ref.kind) and (found := live.get(ref)):
                    yield from transfer_fields(self.how.manager, found, declared.whole(ref), exactly=True)

    def _declared(self, live: Live) -> Manifest:
        previous = (manifest.document_of(obj) for obj in self.how.previous)
        namespace = self.snapshot.chart.namespace
        if self.forward:
            return Manifest(live, self.rendering().documents, namespace)
        restored = PreviousCrds(self.snapshot, live).in_documents(previous)
        return Manifest(live, claims.not_shrunk(live, restored, namespace), namespace)

    def _apply(self, live: Live, wanted: Obj, declared: Obj) -> Iterator[Change]:
        ref, how = Ref.of(wanted), self.how
        found = live.get(ref) if live.serves(ref.kind) else None
        # Without our own edits, or the owner's next apply would remove those fields.
        last_applied = json.dumps(declared, sort_keys=True, separators=(",", ":"))
        if not how.server_side and len(last_applied) < _LONGEST_ANNOTATION:
            wanted = merged(wanted, {"metadata": {"annotations": {marks.LAST_APPLIED: last_applied}}})
        if not found:
            changes = [create(wanted, "this version has it")]
        else:
            recorded = None if recorded_in(found, how.manager) is None else as_declared(found, how.manager)
            defaults = baseline.contradicting(found, recorded or {}, wanted)
            if defaults and how.server_side:
                yield from assign(how.manager, found, defaults)
                found = live.get(ref) or found
            recorded = merged(recorded, defaults) if defaults else recorded
            after = as_patched(live, found, recorded, wanted, server_side=True)
            same = is_subset(after, found) and is_subset(found, after)
            changes = [] if same else list(update(found, after, "as this version has it"))
        for change in changes:
            yield replace(change, manager=how.manager, applies=wanted if how.server_side else None)


def on_reversal(how: Applied, steps: Sequence[str], run: Run) -> Applied:
    """`how` with the state in which the run leaves the objects as it changes direction."""
    forward, at = run.direction == "forward", steps.index(STEP)
    # A wrapper's steps come well before the apply, or in a rollback after it.
    elsewhere = at if run.checkpoint and not forward else -1
    done = steps.index(run.checkpoint) if run.checkpoint in steps else elsewhere
    state = ReleaseState.ROLLED_BACK if how.state.is_previous else how.state
    if done >= at:
        state = ReleaseState.UPGRADED if forward else ReleaseState.ROLLED_BACK
    elif done == at - 1 and not state.is_target(forward):
        state = ReleaseState.INTERRUPTED
    return how.model_copy(update={"state": state})


def _holds_data(kind: Kind) -> bool:
    return kind in (kinds.SECRET, kinds.CONFIG_MAP) or (kind.is_custom and not kind.group.endswith(".k8s.io"))
