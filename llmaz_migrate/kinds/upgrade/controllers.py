"""The controllers of a release that no plan describes, and whether each can be handed over."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.handover import selectors, stand_in
from llmaz_migrate.handover.gates.endpoints import PodsAnswer
from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.kinds.upgrade import immutable
from llmaz_migrate.kinds.upgrade.attempts import Attempts
from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.kinds.upgrade.snapshot import Installation, ReleaseSnapshot, Succession
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import content, declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.pods import account_of, live_pods, selects, template_of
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
    live: Live, old: Manifest, new: Manifest, heirs: dict[Ref, Ref], operator: Iterable[Ref], adopted: Collection[Ref]
) -> tuple[tuple[Succession, ...], tuple[str, ...]]:
    """Of those whose pods Helm would replace: the hand-overs, and why each of the others gets none.

    `operator` are the objects of the one that a plan describes.
    """
    taken = set(operator)
    successions: list[Succession] = []
    reasons = []
    for ref in (ref for ref in (*old.refs, *adopted) if ref.kind == kinds.DEPLOYMENT and ref not in taken):
        if not ((found := live.get(ref)) and found["spec"]["replicas"]):
            continue
        heir = heirs[ref] if heirs.get(ref) in new.refs else heir_of(live, found, old, new)
        candidate = _Candidate(live, old, new, found, heir or ref, frozenset(taken))
        if (heir and not candidate.is_replaced) or not (candidate.called or candidate.leases or candidate.is_recreated):
            continue
        if not heir or ref in adopted:
            cause = "it is new to the release" if heir else "no Deployment of the chart takes its place"
            reasons.append(f"Helm ends the pods of {ref} with no hand-over, since {cause}.")
        elif obstacle := next(candidate.obstacles(), None):
            reasons.append(f"Helm replaces the pods of {ref} with no hand-over, since {obstacle}.")
        else:
            successions.append(candidate.succession(f"-{len(successions) + 1}"))
            taken |= {kinds.SERVICE.ref(name, ref.namespace) for name in candidate.services}
    return tuple(successions), tuple(reasons)


def found_late(live: Live, snapshot: ReleaseSnapshot, run_id: str) -> tuple[Succession, ...]:
    """For the rollback of a finished run whose journal knows only the operator. Their stand-ins run the new version."""
    if not (release := snapshot.release):
        return ()
    attempts = Attempts(live, release, run_id)
    if not (attempts.upgraded and (deployed := attempts.deployed_by_us())):
        return ()
    now, earlier = (
        Manifest(live, manifest.parse(records.read(live, revision)[1].manifest), release.namespace)
        for revision in (deployed, attempts.earlier())
    )
    operator: list[Ref] = []
    if known := snapshot.succession and snapshot.succession.after:
        operator = [
            known.deployment,
            *(kinds.SERVICE.ref(name, known.deployment.namespace) for name in known.selectors),
        ]
    backwards, _ = find(live, now, earlier, {}, operator, ())
    return tuple(each.model_copy(update={"before": each.after, "after": each.before}) for each in backwards)


def heir_of(live: Live, deployment: Obj, old: Manifest, new: Manifest) -> Ref | None:
    """By its name, or else the one new Deployment that its Services lead to, or else the only new one."""
    if heir := new.heir(Ref.of(deployment), old.same):
        return heir
    added = [ref for ref in new.refs if ref.kind == kinds.DEPLOYMENT and not old.same(ref)]
    services = filter(None, (new.obj(new.same(Ref.of(each))) for each in services_for(live, deployment)))
    chosen = [selectors.selector_of(each) for each in services]
    behind = [ref for ref in added if any(selects(one, labels_of(template_of(new.whole(ref)))) for one in chosen)]
    dropped = [ref for ref in old.refs if ref.kind == kinds.DEPLOYMENT and not new.same(ref)]
    likely = behind or (added if len(dropped) == 1 else [])
    return likely[0] if len(likely) == 1 else None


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
            and wanted == dig(self.old.obj(self.old.same(self._ref)), "spec", "template")
            and not self.is_recreated
            and says_no_more(wanted, template_of(self.found))
        )

    @property
    def is_recreated(self) -> bool:
        """Helm cannot roll it, so even a plain server needs a stand-in."""
        return bool(self.heir == self._ref and self._wanted and immutable.changed(self.found, self._wanted))

    @cached_property
    def called(self) -> list[Hook]:
        return hooks(self.live, self._ref.namespace, self._own_services) if self._own_services else []

    @cached_property
    def leases(self) -> list[Obj]:
        return elections(self.live, self._ref)

    @property
    def services(self) -> list[str]:
        lasting = (name for name in self._own_services if self.new.same(kinds.SERVICE.ref(name, self._ref.namespace)))
        return sorted({*(hook.service for hook in self.called), *(lasting if self.is_recreated else ())})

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
        used = {*self._reads(kinds.SECRET), *(kinds.SERVICE.ref(name, ref.namespace) for name in self.services)}
        if dropped := sorted(each for each in used if self.old.same(each) and not self.new.same(each)):
            yield f"the chart drops {some(dropped)}, which it needs"
        if {hook.ca_bundle or "" for hook in self._new_hooks} - {"", "Cg==", *(hook.ca_bundle for hook in self.called)}:
            yield "the chart gives its webhooks another CA"
        spare = spare_replicas(live, self.found)
        if spare is not None and spare < self.found["spec"]["replicas"]:
            yield "the nodes have no room for a second copy"
        if self.called and (silence := self._silence()):
            yield f"it does not answer the API server now ({silence})"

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
            stand_in=tuple(stand_in.objects_for(live, side, side, suffix, self._changing_settings())),
            pod_labels={},
            lease_seconds=max(duration_of(lease, self.found) for lease in self.leases or [{}]),
            probe=None,
            suffix=suffix,
            leases=tuple(map(Ref.of, self.leases)),
            paths=tuple(sorted({hook.path for hook in self.called})),
            new_paths=tuple(sorted({hook.path for hook in self._new_hooks} - {hook.path for hook in self.called})),
            marks_callers=True,
        )

    def _silence(self) -> str:
        """Asked twice, since one lost answer must not cost the hand-over."""
        gate = PodsAnswer(self._ref, tuple(self.called))
        return gate.check(self.live, 0).detail and gate.check(self.live, 0).detail

    def _changing_settings(self) -> list[Obj]:
        own = (self.live.get(ref) for ref in self._reads(kinds.CONFIG_MAP) if self.old.same(ref))
        pairs = ((found, self.new.obj(self.new.same(Ref.of(found)))) for found in own if found)
        return [found for found, wanted in pairs if not wanted or content(found) != content(wanted)]

    def _reads(self, wanted: Kind) -> list[Ref]:
        return sorted(
            {kind.ref(name, self._ref.namespace) for kind, name in read_by(self.found["spec"]) if kind == wanted}
        )

    @cached_property
    def _own_services(self) -> list[str]:
        selecting = map(Ref.of, services_for(self.live, self.found))
        return [ref.name for ref in selecting if ref not in self.taken and self._is_the_releases(ref)]

    def _is_the_releases(self, service: Ref) -> bool:
        return service in self.old.refs or (self._ref not in self.old.refs and service in self.new.refs)

    @property
    def _ref(self) -> Ref:
        return Ref.of(self.found)

    @property
    def _wanted(self) -> Obj | None:
        return self.new.obj(self.heir) if self.heir in self.new.refs else None

    @property
    def _replicas(self) -> int:
        return int(dig(self._wanted, "spec", "replicas", default=self.found["spec"]["replicas"]))

    @property
    def _new_hooks(self) -> list[Hook]:
        callers = (document.obj for ref, document in self.new.refs.items() if ref.kind in CALLER_KINDS)
        return [hook for each in callers for hook in hooks_of(each, self._ref.namespace, self.services)]
