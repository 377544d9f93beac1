"""The controllers of a release whose pods an upgrade replaces, and whether each can be handed over."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from llmaz_migrate.handover import selectors, stand_in
from llmaz_migrate.handover.gates.endpoints import PodsRespond
from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import content, declared
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.model.pods import live_pods, selects, service_account, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.copies import pinned_to_digests
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.installation import Member, Probe, Side
from llmaz_migrate.operators.leases import duration_of, elections
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, WebhookEndpoint, find_webhooks, webhooks_of
from llmaz_migrate.operators.room import spare_replicas
from llmaz_migrate.release import immutable
from llmaz_migrate.release.adjustments import PinnedController
from llmaz_migrate.release.diff import ReleaseDiff

_HAND_OVER = f"{marks.PREFIX}/hand-over"


class ControllerVersion(Frozen):
    """A controller as one of the two charts has it."""

    deployment: Ref
    replicas: int
    selectors: dict[str, dict[str, str]]
    """The selectors of the Services that the API server calls, by name."""


class ControllerUpgrade(Frozen):
    name: str
    before_helm: Side
    before: ControllerVersion
    after: ControllerVersion
    stand_in: tuple[Obj, ...]
    """A copy that serves and leads while Helm runs, its Deployment last. Empty if Helm leaves the pods alone."""
    lease_seconds: int
    suffix: str = ""
    """Distinguishes its stand-in from the others of the release."""
    leases: tuple[Ref, ...] = ()
    """The controller's Leases, unless a plan names one."""
    paths: tuple[str, ...] = ()
    """The webhook paths that the stand-in serves. Empty: all."""
    new_paths: tuple[str, ...] = ()
    is_described: bool = False
    """Whether a move plan describes it. Only then are the next three fields set."""
    pod_labels: dict[str, str] = Field(default_factory=dict)
    probe: Probe | None = None
    wrapper_hands_over: bool = False
    """A wrapper's steps hand over to the stand-in, and back from it in a rollback."""
    paths_unannotated: bool = False
    """Its webhook paths may have our trailing slash without the annotation that says so."""

    @property
    def all_leases(self) -> tuple[Ref, ...]:
        return (self.before_helm.election,) if self.before_helm.election else self.leases


@dataclass(frozen=True)
class Described:
    """A controller that a plan describes, and that is always handed over."""

    name: str
    now: Side
    before_helm: Side
    after: PinnedController
    probe: Probe | None
    wrapper_hands_over: bool


def find(
    live: Live, diff: ReleaseDiff, taken: Collection[Ref], adopted: Collection[Ref] = ()
) -> tuple[tuple[ControllerUpgrade, ...], tuple[str, ...]]:
    """The hand-overs, and for each other controller why it gets none. The objects in `taken` are skipped."""
    taken, upgrades, reasons = set(taken), list[ControllerUpgrade](), []
    for ref in (ref for ref in (*diff.old.refs, *adopted) if ref.kind == kinds.DEPLOYMENT and ref not in taken):
        if not ((found := live.get(ref)) and found["spec"]["replicas"]):
            continue
        successor = _successor(live, diff, found)
        each = _Controller(live, diff, found, successor or ref, frozenset(taken))
        if (successor and not each.is_replaced) or not (each.webhooks or each.leases or each.is_recreated):
            continue
        if not successor or ref in adopted:
            cause = "it is new to the release" if successor else "no Deployment of the chart takes its place"
            reasons.append(f"Helm terminates the pods of {ref} with no hand-over, since {cause}.")
        elif obstacle := next(each.obstacles(), None):
            reasons.append(f"Helm replaces the pods of {ref} with no hand-over, since {obstacle}.")
        else:
            upgrades.append(each.upgrade(f"-{len(upgrades) + 1}"))
            taken |= {kinds.SERVICE.ref(name, ref.namespace) for name in each.services}
    return tuple(upgrades), tuple(reasons)


def of_described(live: Live, diff: ReleaseDiff, described: Described) -> ControllerUpgrade:
    return _Controller(live, diff, described.now.controller, described.after.deployment, (), described).upgrade("")


def _successor(live: Live, diff: ReleaseDiff, deployment: Obj) -> Ref | None:
    """The Deployment that replaces it: by name, or else the new one that its Services select, or the only new one."""
    ref, old, new = Ref.of(deployment), diff.old, diff.rendered
    if (known := diff.successors.get(ref)) in new.refs or (known := new.successor(ref, old.same)):
        return known
    added = [each for each in diff.added if each.kind == kinds.DEPLOYMENT]
    services = filter(None, (new.obj(Ref.of(each)) for each in services_for(live, deployment)))
    chosen = [selectors.selector_of(each) for each in services]
    selected = [each for each in added if any(selects(one, labels_of(template_of(new.whole(each)))) for one in chosen)]
    likely = selected or (added if len(old.dropped_by(new, [kinds.DEPLOYMENT.name])) == 1 else [])
    return likely[0] if len(likely) == 1 else None


@dataclass(frozen=True)
class _Controller:
    live: Live
    diff: ReleaseDiff
    found: Obj
    successor: Ref
    taken: Collection[Ref]  # Services of other controllers, whose selectors may match these pods too
    described: Described | None = None

    @property
    def is_replaced(self) -> bool:
        """Whether Helm terminates a pod. Scaling down counts, since that pod may be the leader."""
        running = self.described.before_helm.controller if self.described else self.found
        wanted, replicas = self._template(self._wanted), running["spec"]["replicas"]
        return not (
            self.successor == Ref.of(running)
            and (self._replicas == replicas if self.described else self._replicas >= replicas)
            and wanted == self._template(self.diff.old.obj(self._ref))
            and not self.is_recreated
            and is_subset(wanted, template_of(running))
        )

    @property
    def is_recreated(self) -> bool:
        """Whether an immutable field changes. With no rollout, even a plain server then needs a stand-in."""
        return bool(self.successor == self._ref and self._wanted and immutable.changed(self.found, self._wanted))

    @cached_property
    def webhooks(self) -> list[WebhookEndpoint]:
        services = self.described.now.services if self.described else self._own_services
        return find_webhooks(self.live, self._ref.namespace, services) if services else []

    @cached_property
    def leases(self) -> list[Obj]:
        if not self.described:
            return elections(self.live, self._ref)
        election = self.described.now.election
        return [lease] if election and (lease := self.live.get(election)) else []

    @property
    def services(self) -> list[str]:
        own = self._own_services if self.is_recreated and not self.described else ()
        lasting = (name for name in own if self.diff.rendered.same(kinds.SERVICE.ref(name, self._ref.namespace)))
        return sorted({*(webhook.service for webhook in self.webhooks), *lasting})

    def obstacles(self) -> Iterator[str]:
        ref, live, pod_spec = self._ref, self.live, template_of(self.found)["spec"]
        if any(annotations_of(each).get(_HAND_OVER) == "false" for each in (self.found, self._wanted or {})):
            yield f"it has the annotation {_HAND_OVER}=false"
        if self.successor.namespace != ref.namespace or not self._replicas:
            yield f"the new chart runs no replica of it in {ref.namespace}"
        for strategy in (dig(each, "spec", "strategy") for each in (self.found, self._wanted)):
            if dig(strategy, "type") == "Recreate" or dig(strategy, "rollingUpdate", "maxSurge") in (0, "0%"):
                yield "its rollout strategy allows no second copy"
        if any("persistentVolumeClaim" in volume for volume in pod_spec.get("volumes", [])):
            yield "a second copy would share its volume"
        if (verdict := RunningNow(ref).check(live, 0)).state != "done":
            yield f"it is not healthy now ({verdict.detail})"
        used = {*self._reads(kinds.SECRET), *(kinds.SERVICE.ref(name, ref.namespace) for name in self.services)}
        if dropped := sorted(each for each in used if self.diff.old.same(each) and not self.diff.rendered.same(each)):
            yield f"the chart drops {some(dropped)}, which it needs"
        trusted = {"", "Cg==", *(each.ca_bundle for each in self.webhooks)}
        if {each.ca_bundle or "" for each in self._new_webhooks} - trusted:
            yield "the chart gives its webhooks another CA"
        spare = spare_replicas(live, self.found)
        if spare is not None and spare < self.found["spec"]["replicas"]:
            yield "the nodes have no room for a second copy"
        if self.webhooks and (failure := self._webhook_failure()):
            yield f"its webhook is failing now ({failure})"

    def upgrade(self, suffix: str) -> ControllerUpgrade:
        described, paths = self.described, {webhook.path for webhook in self.webhooks}
        now, side = (described.now, described.before_helm) if described else (self._side, self._side)
        services = [kinds.SERVICE.ref(name, side.namespace) for name in self.services]
        found = {ref.name: self.diff.before_helm.get(ref) or self.live.get(ref) or {} for ref in services}
        before = {name: selectors.selector_of(obj) for name, obj in found.items()}
        after = {ref.name: selectors.selector_of(obj) for ref in services if (obj := self.diff.rendered.obj(ref))}
        config_maps = () if described else self._changing_config_maps()
        copies = tuple(stand_in.objects_for(self.live, now, side, suffix, config_maps)) if self.is_replaced else ()
        upgrade = ControllerUpgrade(
            name=described.name if described else self._ref.name,
            before_helm=side,
            before=ControllerVersion(deployment=side.deployment, replicas=side.replicas, selectors=before),
            after=ControllerVersion(deployment=self.successor, replicas=self._replicas, selectors=after),
            stand_in=copies,
            lease_seconds=max(duration_of(lease, self.found) for lease in self.leases or [{}]),
            suffix=suffix,
        )
        if described:
            by_wrapper = described.wrapper_hands_over and bool(copies)
            own = {"pod_labels": described.after.pod_labels, "probe": described.probe, "wrapper_hands_over": by_wrapper}
            return upgrade.model_copy(update={"is_described": True, **own})
        new_paths = tuple(sorted({each.path for each in self._new_webhooks} - paths))
        leases = tuple(map(Ref.of, self.leases))
        return upgrade.model_copy(update={"leases": leases, "paths": tuple(sorted(paths)), "new_paths": new_paths})

    @cached_property
    def _side(self) -> Side:
        ref, live = self._ref, self.live
        account = live.get(service_account(self.found))
        controller = pinned_to_digests(declared(self.found), live_pods(live, ref))
        bodies = (*([declared(account)] if account else []), controller)
        members = tuple(Member(body=body, why="the stand-in copies it") for body in bodies)
        return Side(namespace_body=kinds.NAMESPACE.new(ref.namespace), members=members, lease=None, certificate=None)

    def _template(self, deployment: Obj | None) -> Any:
        if deployment and self.described:
            deployment = self.described.after.applied_to(deployment)
        return dig(deployment, "spec", "template")

    def _webhook_failure(self) -> str:
        """Probed twice, since one lost response must not prevent the hand-over."""
        gate = PodsRespond(self._ref, tuple(self.webhooks))
        return gate.check(self.live, 0).detail and gate.check(self.live, 0).detail

    def _changing_config_maps(self) -> list[Obj]:
        own = (self.live.get(ref) for ref in self._reads(kinds.CONFIG_MAP) if self.diff.old.same(ref))
        pairs = ((found, self.diff.rendered.obj(Ref.of(found))) for found in own if found)
        return [found for found, wanted in pairs if not wanted or content(found) != content(wanted)]

    def _reads(self, wanted: Kind) -> list[Ref]:
        names = {name for kind, name in read_by(self.found["spec"]) if kind == wanted}
        return [wanted.ref(name, self._ref.namespace) for name in sorted(names)]

    @cached_property
    def _own_services(self) -> list[str]:
        old, selecting = self.diff.old.refs, map(Ref.of, services_for(self.live, self.found))
        of_release = old if self._ref in old else old | self.diff.rendered.refs  # an adopted one's Services are new too
        return [ref.name for ref in selecting if ref in of_release and ref not in self.taken]

    @property
    def _ref(self) -> Ref:
        return Ref.of(self.found)

    @property
    def _wanted(self) -> Obj | None:
        return self.diff.rendered.obj(self.successor)

    @property
    def _replicas(self) -> int:
        rendered = dig(self._wanted, "spec", "replicas", default=self.found["spec"]["replicas"])
        return self.described.after.replicas if self.described else int(rendered)

    @property
    def _new_webhooks(self) -> list[WebhookEndpoint]:
        configs = (self.diff.rendered.refs[ref].obj for ref in self.diff.rendered.of_kind(*WEBHOOK_CONFIG_KINDS))
        return [webhook for each in configs for webhook in webhooks_of(each, self._ref.namespace, self.services)]
