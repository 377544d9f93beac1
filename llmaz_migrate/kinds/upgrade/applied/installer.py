"""Applying the objects of one version, and pruning those of the other."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from llmaz_migrate.crds.gates import Established
from llmaz_migrate.handover.gates.objects import lasting
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.field_owners import assign, yield_to
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.upgrade import baseline, claims, immutable
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted
from llmaz_migrate.kinds.upgrade.applied import pruning
from llmaz_migrate.kinds.upgrade.applied.earlier import Applied, as_declared, recorded_in
from llmaz_migrate.kinds.upgrade.fates import Manifest, applied
from llmaz_migrate.kinds.upgrade.kept_fields import KeptFields
from llmaz_migrate.kinds.upgrade.replacement import Replacement
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.steps.upgrade import Installer
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Note, create, delete, update
from llmaz_migrate.model.bodies import content, remade
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Kind, Obj, Ref, is_terminating
from llmaz_migrate.model.patches import merged

STEP = "apply"
_LONGEST_ANNOTATION = 250_000
_LAST = (kinds.DEPLOYMENT, *immutable.KEEP_PODS, kinds.JOB, kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)


@dataclass(frozen=True)
class ByApply(Installer):
    snapshot: ReleaseSnapshot
    how: Applied
    forward: bool
    rendering: Callable[[], Rendering]  # only going forward needs the new version

    def is_at_rest(self, live: Live) -> bool:
        """A rollback asks only once it has applied the earlier objects."""
        return not self.forward or self.how.state == "earlier"

    def must_run(self, live: Live) -> bool:
        return self.how.state != ("later" if self.forward else "earlier")

    def has_run(self, live: Live) -> bool:
        return not self.forward or self.how.has_turned

    def install(self, live: Live) -> Actions:
        if not self.must_run(live):
            return
        declared, namespace = self._declared(live), self.snapshot.chart.namespace
        how = Adjustments.of(self.snapshot, self.forward, detour=True)
        wanted = Manifest(live, adjusted(declared.documents, how), namespace)
        yield from immutable.remove(live, self.snapshot.replaced, self.forward)
        first = [ref for ref in wanted.refs if ref.kind in (kinds.NAMESPACE, kinds.CRD)]
        for ref in first:
            yield from self._apply(live, wanted.whole(ref), declared.whole(ref))
        if names := tuple(ref.name for ref in first if ref.kind == kinds.CRD):
            yield Established(names)
        # Anew, since the cluster may only now know which kinds have no namespace.
        wanted, declared = replace(wanted), replace(declared)
        pruned = {Ref.of(each): each for each in self.how.pruned}
        for ref in sorted((ref for ref in wanted.refs if ref not in first), key=lambda ref: ref.kind in _LAST):
            if ref not in pruned or wanted.whole(ref) != declared.whole(ref):
                yield from self._apply(live, wanted.whole(ref), declared.whole(ref))
            elif not (yield from lasting(live, ref)):
                again = create(remade(pruned[ref]), "as it was before it was pruned")
                yield again if self.how.server_side else replace(again, manager=self.how.manager)
        others = map(Ref.of, self.how.earlier) if self.forward else self.how.later
        for ref in (ref for ref in others if not wanted.same(ref) and ref.kind.name not in kinds.HOLD_DATA):
            found = live.get(ref) if live.serves(ref.kind) else None
            if not found or is_terminating(found) or pruning.exemption(found):
                continue
            if ref in pruned and _holds_data(ref.kind) and content(found) != content(pruned[ref]):
                yield Note(f"{ref} stays: it has changed since the run began, and a rollback could not restore that.")
            else:
                yield delete(found, "this version does not have it")

    def settle(self, live: Live, covered: Sequence[Replacement]) -> Actions:
        if self.how.server_side and (covered or self.must_run(live)):
            declared = self._declared(live)
            for ref in declared.refs:
                if live.serves(ref.kind) and (found := live.get(ref)):
                    yield from yield_to(self.how.manager, found, declared.whole(ref), exactly=True)

    def _declared(self, live: Live) -> Manifest:
        earlier = (manifest.document_of(obj) for obj in self.how.earlier)
        namespace = self.snapshot.chart.namespace
        if self.forward:
            return Manifest(live, self.rendering().documents, namespace)
        restored = KeptFields(self.snapshot, live).in_documents(earlier)
        return Manifest(live, claims.not_shrunk(live, restored, namespace), namespace)

    def _apply(self, live: Live, wanted: Obj, declared: Obj) -> Iterator[Change]:
        ref, how = Ref.of(wanted), self.how
        found = live.get(ref) if live.serves(ref.kind) else None
        # Without our own edits, so that the owner's next apply does not take them for fields that it dropped.
        noted = json.dumps(declared, sort_keys=True, separators=(",", ":"))
        if not how.server_side and len(noted) < _LONGEST_ANNOTATION:
            wanted = merged(wanted, {"metadata": {"annotations": {marks.LAST_APPLIED: noted}}})
        if not found:
            changes = [create(wanted, "this version has it")]
        else:
            recorded = None if recorded_in(found, how.manager) is None else as_declared(found, how.manager)
            defaults = baseline.contradicting(found, recorded or {}, wanted)
            if defaults and how.server_side:
                yield from assign(how.manager, found, defaults)
                found = live.get(ref) or found
            after = applied(live, found, merged(recorded, defaults) if defaults else recorded, wanted, server_side=True)
            same = says_no_more(after, found) and says_no_more(found, after)
            changes = [] if same else list(update(found, after, "as this version has it"))
        for change in changes:
            yield replace(change, manager=how.manager, applies=wanted if how.server_side else None)


def turned(how: Applied, steps: Sequence[str], checkpoint: str | None, forward: bool) -> Applied:
    """With the state in which a run leaves the objects when it changes direction after `checkpoint`."""
    done, at, target = (
        steps.index(checkpoint) if checkpoint else -1,
        steps.index(STEP),
        "later" if forward else "earlier",
    )
    state = target if done >= at else "mixed" if done == at - 1 and how.state != target else how.state
    return how.model_copy(update={"state": state, "has_turned": True})


def _holds_data(kind: Kind) -> bool:
    return kind in (kinds.SECRET, kinds.CONFIG_MAP) or (kind.is_custom and not kind.group.endswith(".k8s.io"))
