"""The controllers of a release whose pods an upgrade replaces, and whether each can be handed over."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

from llmaz_migrate.handover import lease_policy, second_port, selectors
from llmaz_migrate.handover.gates.endpoints import PodsRespond
from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.handover.hold import has_ca, with_cas
from llmaz_migrate.handover.rollout import settings_of
from llmaz_migrate.handover.routing import lost
from llmaz_migrate.handover.selectors import Selector
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade, ControllerVersion, Strategy
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.findings import Finding, Findings, error
from llmaz_migrate.model.leases import is_expired
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.model.pods import selects, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import max_unavailable
from llmaz_migrate.operators.certificates import covers, serving_certificate
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.installation import Probe, Side
from llmaz_migrate.operators.leases import duration_of, elections, longest_gap, may_elect_unseen
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.references import (
    WEBHOOK_CONFIG_KINDS,
    WebhookEndpoint,
    called_by,
    find_webhooks,
    webhooks_of,
)
from llmaz_migrate.operators.room import spare_replicas
from llmaz_migrate.release import immutable
from llmaz_migrate.release.adjustments import PinnedController
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import Manifest

_HAND_OVER = f"{marks.PREFIX}/hand-over"
_CLOCK_SKEW = 300


@dataclass
class Found:
    upgrades: list[ControllerUpgrade] = field(default_factory=list)
    not_held: list[str] = field(default_factory=list)  # for each controller that is away for a while, why
    harms: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Described:
    """A controller that a plan describes, and that is always handed over."""

    name: str
    now: Side
    before_helm: Side
    after: PinnedController
    probe: Probe | None


def find(live: Live, diff: ReleaseDiff, adopted: Collection[Ref] = (), described: Described | None = None) -> Found:
    found, taken = Found(), {member.ref for member in described.now.members} if described else set()
    if described:
        operator = _Controller(live, diff, described.now.controller, described.after.deployment, (), described)
        found.upgrades.append(operator.upgrade("", "surge" if operator.is_replaced else "none"))
        taken |= {described.after.deployment, *found.upgrades[0].service_refs}
    return find_others(live, diff, taken, adopted, found)


def find_others(live: Live, diff: ReleaseDiff, taken: set[Ref], adopted: Collection[Ref], found: Found) -> Found:
    """Adds to `found`. The Deployments and Services in `taken` belong to other controllers."""
    for ref in (ref for ref in (*diff.old.refs, *adopted) if ref.kind == kinds.DEPLOYMENT and ref not in taken):
        if not ((deployment := live.get(ref)) and deployment["spec"]["replicas"]):
            continue
        successor = _successor(live, diff, deployment)
        taken |= {successor or ref}
        each = _Controller(live, diff, deployment, successor or ref, frozenset(taken))
        if (successor and not each.is_replaced) or not each.is_controller:
            continue
        cause = "it is new to the release" if ref in adopted else next(each.reasons_to_leave(), "")
        if cause := cause if successor else "no Deployment of the chart takes its place":
            found.not_held.append(
                f"Helm replaces the pods of {ref} with no hand-over, since {cause}. {each.absence(False)}"
            )
            continue
        strategy, why = each.strategy()
        if strategy == "rollout" and each.is_only_scaled:
            continue
        found.upgrades.append(upgrade := each.upgrade(f"-{len(found.upgrades) + 1}", strategy))
        found.harms += each.harms(upgrade)
        found.not_held += [f"{ref} gets its own rollout, since {why}. {each.absence(True)}"] * (strategy == "rollout")
        taken.update(upgrade.service_refs)
    for ref in (ref for ref in diff.added if ref.kind == kinds.DEPLOYMENT and ref not in taken and not live.get(ref)):
        if added := _added(diff, ref, taken, f"-{len(found.upgrades) + 1}"):
            found.upgrades.append(added)
            taken.update(added.service_refs)
    return found


def _added(diff: ReleaseDiff, ref: Ref, taken: Collection[Ref], suffix: str) -> ControllerUpgrade | None:
    """A new Deployment has no old side, but its webhooks must wait for its pods."""
    services = {each.name: one for each, one in _called_services(diff, ref).items() if each not in taken}
    replicas = dig(diff.rendered.obj(ref), "spec", "replicas", default=1)
    if not (services and replicas) or any(diff.old.same(kinds.SERVICE.ref(name, ref.namespace)) for name in services):
        return None
    before = ControllerVersion(deployment=ref, replicas=0, selectors={})
    after = ControllerVersion(deployment=ref, replicas=replicas, selectors=services)
    return ControllerUpgrade(
        name=ref.name, before=before, after=after, strategy="surge", suffix=suffix, lease_seconds=0
    )


def _configs(manifest: Manifest) -> list[Obj]:
    return [manifest.refs[ref].obj for ref in manifest.of_kind(*WEBHOOK_CONFIG_KINDS)]


def _called_services(diff: ReleaseDiff, deployment: Ref) -> dict[Ref, Selector]:
    """The selectors of the new chart's Services that select this Deployment alone, and that its webhooks call."""
    beside = (ref for ref in diff.rendered.of_kind(kinds.DEPLOYMENT) if ref.namespace == deployment.namespace)
    labels = {ref: labels_of(dig(diff.rendered.obj(ref), "spec", "template", default={})) for ref in beside}
    own = (ref for ref in sorted(called_by(_configs(diff.rendered))) if ref.namespace == deployment.namespace)
    every = {ref: selectors.selector_of(diff.rendered.obj(ref) or {}) for ref in own}
    return {
        ref: selector
        for ref, selector in every.items()
        if [each for each in labels if selects(selector, labels[each])] == [deployment]
    }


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
    def is_controller(self) -> bool:
        """With no rollout, even a plain server needs a hand-over."""
        return bool(self.webhooks or self._new_webhooks or self.leases or self._is_recreated or self._elects_unseen)

    @property
    def is_replaced(self) -> bool:
        """Whether it gets new pods. Scaling counts, since Helm or a rollback may terminate the leader."""
        return not self.is_only_scaled or self._replicas != self._running["spec"]["replicas"]

    @property
    def is_only_scaled(self) -> bool:
        is_same = self.successor == Ref.of(self._running) and self._keeps_template and not self._is_recreated
        return is_same and not self._has_new_ca

    @cached_property
    def webhooks(self) -> list[WebhookEndpoint]:
        services = self.described.now.services if self.described else self._own_services
        return find_webhooks(self.live, self._ref.namespace, services) if services else []

    @cached_property
    def leases(self) -> list[Obj]:
        if not self.described:  # a lock that was taken once, at the start, is no election
            return [each for each in elections(self.live, self._ref) if not is_expired(self.live, each, _CLOCK_SKEW)]
        election = self.described.now.election
        return [lease] if election and (lease := self.live.get(election)) else []

    def reasons_to_leave(self) -> Iterator[str]:
        if any(annotations_of(each).get(_HAND_OVER) == "false" for each in (self.found, self._wanted or {})):
            yield f"it has the annotation {_HAND_OVER}=false"
        if self.successor.namespace != self._ref.namespace or not self._replicas:
            yield f"the new chart runs no replica of it in {self._ref.namespace}"
        if any(dig(each, "spec", "paused") for each in (self.found, self._wanted)):
            yield "it is paused"

    def strategy(self) -> tuple[Strategy, str]:
        """With the reason, unless it is surge."""
        if any(each.get("type") == "Recreate" for each in self._strategies):
            return "rollout", "its strategy is Recreate"
        if self._has_claim:
            return "rollout", "a second copy would share its volume"
        if (verdict := RunningNow(self._ref).check(self.live, 0)).state != "done":
            return "rollout", f"it is not healthy now ({verdict.detail})"
        if self.webhooks and (failure := self._webhook_failure()):
            return "rollout", f"its webhook is failing now ({failure})"
        if self._injected_ca:
            return "rollout", "an injector gives its webhooks another CA"
        without_surge: Strategy = "one-at-a-time" if self._may_shrink else "rollout"
        if any(dig(each, "rollingUpdate", "maxSurge") in (0, "0%") for each in self._strategies):
            return without_surge, "its strategy has no surge"
        return (without_surge, "there is no room for a second copy") if self._lacks_room else ("surge", "")

    @property
    def _strategies(self) -> list[Obj]:
        return [dig(each, "spec", "strategy", default={}) for each in (self.found, self._wanted)]

    @property
    def _has_claim(self) -> bool:
        return any("persistentVolumeClaim" in each for each in template_of(self.found)["spec"].get("volumes", []))

    @cached_property
    def _lacks_room(self) -> bool:
        """For the present pods too. New ones that alone do not fit may never start, and must not cost an old one."""
        needed = min(self.found["spec"]["replicas"], self._replicas)
        spare = (spare_replicas(self.live, each) for each in (self._wanted or self.found, self.found))
        return all(each is not None and each < needed for each in spare)

    @property
    def _may_shrink(self) -> bool:
        """Whether it may run on one pod for a while: its own rollout would too, and no autoscaler objects."""
        replicas, unavailable = self.found["spec"]["replicas"], max_unavailable(self.found)
        scalers = (
            each
            for each in self.live.find_if_readable(kinds.AUTOSCALER) or ()
            if Ref.of(each).namespace == self._ref.namespace
        )
        is_autoscaled = any(each["spec"]["scaleTargetRef"]["name"] == self._ref.name for each in scalers)
        return bool(1 < replicas <= 1 + max(1, unavailable)) and not is_autoscaled

    def absence(self, is_released: bool) -> str:
        """What its users notice of a rollout that is not held."""
        until = "a new pod runs" if is_released else "its Lease has expired"
        away = ["Requests to its webhooks can fail until a new pod serves."] * bool(self.webhooks)
        return " ".join([*away, *[f"It has no leader until {until}."] * bool(self.leases)])

    def harms(self, upgrade: ControllerUpgrade) -> Findings:
        """What no hand-over can prevent on this cluster."""
        remedy = "Choose a quiet hour, and accept that with --skip-check {}."
        if self._injected_ca:
            cause = f"{self._ref} gets another serving certificate, whose CA is injected in place of the old one"
            yield error("requests-fail", f"{cause}. Requests fail during its rollout.", remedy.format("requests-fail"))
        recorded, later = (
            [e for e in one if e.protocol == "admission"] for one in (self._old_webhooks, self._new_webhooks)
        )
        shared = [each for each in recorded if each.service in upgrade.after.selectors]
        paths = lost(shared, later) if upgrade.is_held and lost(later, recorded) else []
        services = selectors.services(self.live, self._ref.namespace, upgrade.services)
        if paths and (obstacle := second_port.obstacle(self.live, services)):
            cause = f"The new version of {self._ref} does not serve {some(paths)}, and {obstacle}"
            said = f"{cause}. So a request on a new connection fails for a few seconds."
            yield error("requests-fail", said, remedy.format("requests-fail"))
        if (
            upgrade.elects
            and upgrade.overlaps
            and not self._keeps_template
            and (obstacle := lease_policy.obstacle(self.live))
        ):
            yield error(
                "lease-unguarded",
                f"If the new version of {self._ref} uses another Lease, it leads beside the old one, since {obstacle}.",
                "If its release notes and your values keep the Lease, add --skip-check lease-unguarded.",
            )

    def upgrade(self, suffix: str, strategy: Strategy) -> ControllerUpgrade:
        described, running, rendered = self.described, self._running, self.diff.rendered
        services = [kinds.SERVICE.ref(name, Ref.of(running).namespace) for name in self._services]
        found = {ref.name: self.diff.before_helm.get(ref) or self.live.get(ref) for ref in services}
        before = {name: selectors.selector_of(obj) for name, obj in found.items() if obj}
        after = {ref.name: selectors.selector_of(obj) for ref in services if (obj := rendered.obj(ref))}
        seconds = max(duration_of(lease, self.found) for lease in self.leases or [{}])
        declared = dig(self.diff.old.obj(self._ref), "spec", default={})
        election = described.before_helm.election if described else None
        upgrade = ControllerUpgrade(
            name=described.name if described else self._ref.name,
            before=ControllerVersion(
                deployment=Ref.of(running),
                replicas=running["spec"]["replicas"],
                declares_replicas="replicas" in declared,
                selectors=before,
            ),
            after=ControllerVersion(
                deployment=self.successor,
                replicas=self._replicas,
                declares_replicas="replicas" in dig(self._wanted, "spec", default={}),
                selectors=after,
            ),
            strategy=strategy,
            suffix=suffix,
            leases=(election,) if election else tuple(map(Ref.of, self.leases)),
            lease_seconds=seconds,
            gap_seconds=longest_gap(seconds, self._wanted or self.found),
            elects_unseen=self._elects_unseen,
            settings={key: value for key, value in settings_of(running).items() if key not in declared},
            keeps_template=self._keeps_template and not self._is_recreated,
            restarts=self._keeps_template
            and not self._is_recreated
            and (self._has_new_ca or self.successor != Ref.of(running)),
            makes_room=strategy == "rollout" and (self._has_claim or self._lacks_room),
            overlaps=not any(each.get("type") == "Recreate" for each in self._strategies),
        )
        if not described:
            return upgrade
        own = {"described": described.before_helm, "pod_labels": described.after.pod_labels, "probe": described.probe}
        return upgrade.model_copy(update=own)

    @property
    def _services(self) -> list[str]:
        own = self._own_services if self._is_recreated and not self.described else ()
        lasting = (name for name in own if self.diff.rendered.same(kinds.SERVICE.ref(name, self._ref.namespace)))
        return sorted({*(webhook.service for webhook in (*self.webhooks, *self._new_webhooks)), *lasting})

    @cached_property
    def _keeps_template(self) -> bool:
        wanted, recorded = map(self._template, (self._wanted, self.diff.old.obj(self._ref)))
        return wanted == recorded and is_subset(wanted, template_of(self._running))

    @property
    def _is_recreated(self) -> bool:
        """Whether an immutable field changes."""
        return bool(self.successor == self._ref and self._wanted and immutable.changed(self.found, self._wanted))

    @cached_property
    def _elects_unseen(self) -> bool:
        return not (self.described or self.leases) and may_elect_unseen(self.live, self._ref)

    @property
    def _has_new_ca(self) -> bool:
        """A running pod may load the certificate late, or never."""
        trusted = reduce(lambda so_far, each: with_cas(so_far, [each.ca_bundle]), self.webhooks, "")
        return bool(trusted) and with_cas(trusted, [each.ca_bundle for each in self._new_webhooks]) != trusted

    @cached_property
    def _injected_ca(self) -> bool:
        """Whether it gets another certificate while an injector, which writes only one CA, owns a `caBundle`."""
        namespace, new = self._ref.namespace, self.diff.rendered
        declared = (each for each in (*self._old_webhooks, *self._new_webhooks) if each.protocol == "admission")
        if not self.webhooks or all(has_ca({"caBundle": each.ca_bundle}) for each in declared):
            return False
        hosts, read = {each.host(namespace) for each in self.webhooks}, set(read_by(dig(self._wanted, "spec")))
        for kind, name in (each for each in set(read_by(self.found["spec"])) if each[0] == kinds.SECRET):
            secret, rendered = self.live.get(ref := kind.ref(name, namespace)), new.obj(ref)
            is_replaced = serving_certificate(rendered) not in (None, serving_certificate(secret))
            if any(covers(secret, host) for host in hosts) and (is_replaced or (kind, name) not in read):
                return True
        return False

    def _template(self, deployment: Obj | None) -> Any:
        if deployment and self.described:
            deployment = self.described.after.applied_to(deployment)
        return dig(deployment, "spec", "template")

    def _webhook_failure(self) -> str:
        """Probed twice, since one lost response must not prevent the hand-over."""
        gate = PodsRespond(self._ref, tuple(self.webhooks))
        return gate.check(self.live, 0).detail and gate.check(self.live, 0).detail

    @property
    def _running(self) -> Obj:
        """The Deployment just before Helm runs."""
        return self.described.before_helm.controller if self.described else self.found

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
    def _old_webhooks(self) -> list[WebhookEndpoint]:
        return [
            each for obj in _configs(self.diff.old) for each in webhooks_of(obj, self._ref.namespace, self._services)
        ]

    @cached_property
    def _new_webhooks(self) -> list[WebhookEndpoint]:
        """Those on its present Services, and on new ones that select its successor."""
        selecting = (ref for ref in _called_services(self.diff, self.successor) if not self.diff.old.same(ref))
        added = (ref.name for ref in selecting if ref not in self.taken)
        services = self.described.now.services if self.described else (*self._own_services, *added)
        configs = _configs(self.diff.rendered)
        return [webhook for each in configs for webhook in webhooks_of(each, self.successor.namespace, services)]
