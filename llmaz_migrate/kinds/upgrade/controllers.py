"""The controllers of a release that no plan describes, and whether each can be handed over."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.handover import selectors, stand_in
from llmaz_migrate.handover.gates.endpoints import PodsAnswer
from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.kinds.upgrade.snapshot import Installation, Succession
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig
from llmaz_migrate.model.pods import account_of, live_pods, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.copies import running_the_same
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.operators.leases import duration_of, elections
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.references import CALLER_KINDS, Hook, hooks, hooks_of
from llmaz_migrate.operators.room import spare_replicas

_HAND_OVER = f"{marks.PREFIX}/hand-over"


def find(
    live: Live, old: Manifest, new: Manifest, heirs: dict[Ref, Ref], operator: Side | None
) -> tuple[tuple[Succession, ...], tuple[str, ...]]:
    """Of those whose pods Helm would replace: the hand-overs, and why each of the others gets none."""
    taken = {member.ref for member in operator.members} if operator else set()
    successions: list[Succession] = []
    reasons = []
    for ref in (ref for ref in old.refs if ref.kind == kinds.DEPLOYMENT and ref not in taken):
        found, heir = live.get(ref), heirs.get(ref) or new.heir(ref, old.same)
        if not (found and heir and found["spec"]["replicas"]):
            continue
        candidate = _Candidate(live, old, new, found, heir, frozenset(taken))
        if not (candidate.is_replaced and (candidate.called or candidate.leases)):
            continue
        if obstacle := next(candidate.obstacles(), None):
            reasons.append(f"Helm replaces the pods of {ref} with no hand-over, since {obstacle}.")
        else:
            successions.append(candidate.succession(f"-{len(successions) + 1}"))
            taken |= {kinds.SERVICE.ref(name, ref.namespace) for name in candidate.services}
    return tuple(successions), tuple(reasons)


@dataclass(frozen=True)
class _Candidate:
    live: Live
    old: Manifest
    new: Manifest
    found: Obj
    heir: Ref
    taken: Collection[Ref]  # Services of other controllers, whose selectors may match these pods too

    @property
    def is_replaced(self) -> bool:
        """Fewer replicas count, since the pod that ends may be the leader."""
        wanted = dig(self._wanted, "spec", "template")
        return not (
            self.heir == self._ref
            and self._replicas >= self.found["spec"]["replicas"]
            and wanted == dig(self.old.obj(self._ref), "spec", "template")
            and says_no_more(wanted, template_of(self.found))
        )

    @cached_property
    def called(self) -> list[Hook]:
        own = (ref for ref in map(Ref.of, services_for(self.live, self.found)) if ref in self.old.refs)
        names = [ref.name for ref in own if ref not in self.taken]
        return hooks(self.live, self._ref.namespace, names) if names else []

    @cached_property
    def leases(self) -> list[Obj]:
        return elections(self.live, self._ref)

    @property
    def services(self) -> list[str]:
        return sorted({hook.service for hook in self.called})

    def obstacles(self) -> Iterator[str]:
        ref, live, pod_spec = self._ref, self.live, template_of(self.found)["spec"]
        if any(annotations_of(each).get(_HAND_OVER) == "false" for each in (self.found, self._wanted or {})):
            yield f"it has the annotation {_HAND_OVER}=false"
        if self.heir.namespace != ref.namespace or not self._replicas:
            yield f"the chart has no pod of it in {ref.namespace}"
        for strategy in (dig(each, "spec", "strategy") for each in (self.found, self._wanted)):
            if dig(strategy, "type") == "Recreate" or dig(strategy, "rollingUpdate", "maxSurge") in (0, "0%"):
                yield "its rollout strategy allows no second copy"
        if any("persistentVolumeClaim" in volume for volume in pod_spec.get("volumes", [])):
            yield "a second copy would share its volume"
        if (verdict := RunningNow(ref).check(live, 0)).state != "done":
            yield f"it is not healthy now ({verdict.detail})"
        used = {kind.ref(name, ref.namespace) for kind, name in read_by(self.found["spec"])}
        used |= {kinds.SERVICE.ref(name, ref.namespace) for name in self.services}
        if dropped := sorted(each for each in used if self.old.same(each) and not self.new.same(each)):
            yield f"the chart drops {some(dropped)}, which it needs"
        if {hook.ca_bundle or "" for hook in self._new_hooks} - {"", *(hook.ca_bundle for hook in self.called)}:
            yield "the chart gives its webhooks another CA"
        spare = spare_replicas(live, self.found)
        if spare is not None and spare < self.found["spec"]["replicas"]:
            yield "the nodes have no room for a second copy"
        if self.called and (verdict := PodsAnswer(ref, tuple(self.called)).check(live, 0)).state != "done":
            yield f"it does not answer the API server now ({verdict.detail})"

    def succession(self, suffix: str) -> Succession:
        ref, live = self._ref, self.live
        account = live.get(kinds.SERVICE_ACCOUNT.ref(account_of(template_of(self.found)["spec"]), ref.namespace))
        controller = running_the_same(declared(self.found), live_pods(live, ref))
        bodies = (*([declared(account)] if account else []), controller)
        side = Side(
            namespace_body=kinds.NAMESPACE.new(ref.namespace),
            members=tuple(Member(body=body, why="the stand-in copies it") for body in bodies),
            lease=None,
            certificate=None,
        )
        called = [kinds.SERVICE.ref(name, ref.namespace) for name in self.services]
        before = {each.name: selectors.selector_of(live.get(each) or {}) for each in called}
        after = {each.name: selectors.selector_of(self.new.obj(each) or {}) for each in called}
        return Succession(
            operator=ref.name,
            resting=side,
            before=Installation(deployment=ref, replicas=side.replicas, selectors=before),
            after=Installation(deployment=self.heir, replicas=self._replicas, selectors=after),
            stand_in=tuple(stand_in.objects_for(live, side, side, suffix)),
            pod_labels={},
            lease_seconds=max(duration_of(lease, self.found) for lease in self.leases or [{}]),
            probe=None,
            suffix=suffix,
            leases=tuple(map(Ref.of, self.leases)),
            paths=tuple(sorted({hook.path for hook in self.called})),
            new_paths=tuple(sorted({hook.path for hook in self._new_hooks} - {hook.path for hook in self.called})),
            marks_callers=True,
        )

    @property
    def _ref(self) -> Ref:
        return Ref.of(self.found)

    @property
    def _wanted(self) -> Obj | None:
        return self.new.obj(self.heir)

    @property
    def _replicas(self) -> int:
        return int(dig(self._wanted, "spec", "replicas", default=self.found["spec"]["replicas"]))

    @property
    def _new_hooks(self) -> list[Hook]:
        callers = (document.obj for ref, document in self.new.refs.items() if ref.kind in CALLER_KINDS)
        return [hook for each in callers for hook in hooks_of(each, self._ref.namespace, self.services)]
