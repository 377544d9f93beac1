"""A temporary port on a Service, which reaches the new pods while its own ports still reach the old ones.

A selector and a webhook's path are in different objects, so no write changes both. Where the new pods do not serve an
address of the old ones, the webhooks call this port while the selector is switched.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import count

from llmaz_migrate.handover import selectors
from llmaz_migrate.handover.gates.endpoints import pod_port
from llmaz_migrate.handover.reconnect import Edit
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Change, Elapsed, amend, create, delete
from llmaz_migrate.model.images import parse_version
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import is_ready, selects
from llmaz_migrate.operators.references import client_configs_for

_SECOND = "llmaz-migrate-"  # and the number of the port that it stands for
_ONLY = "llmaz-migrate"  # for a port with no name, which a Service with two ports may not have
_NO_POD = "llmaz-migrate"  # a targetPort that no pod has, so that only our EndpointSlice gives endpoints
_FIRST_NUMBER = 9443


def obstacle(live: Live, services: Iterable[Obj]) -> str:
    """Why these Services cannot get a second port. Empty if they can."""
    version = parse_version(live.server_version())
    if version and version.release < (1, 34):
        return "an API server before Kubernetes 1.34 may ignore an EndpointSlice"
    exposed = (each for each in services if each["spec"].get("type", "ClusterIP") != "ClusterIP")
    return next((f"{Ref.of(each)} has the type {each['spec']['type']}" for each in exposed), "")


@dataclass(frozen=True)
class SecondPort:
    namespace: str
    services: tuple[str, ...]
    wait: float

    def is_open(self, live: Live) -> bool:
        return any(map(_numbers, self._services(live)))

    def open(self, live: Live, pods: Sequence[Obj], later: Edit, called: Collection[tuple[str, int]]) -> Actions:
        """`later` gives a Service its ports for the new `pods`. `called` are the Services and ports that they need."""

        def closed() -> list[Obj]:
            return [each for each in self._services(live) if _ports(each, called) and not _numbers(each)]

        yield from self.publish(live, pods, later, called)
        for service in closed():
            yield from self._bridge(live, service)
        yield from self._seen() if any(map(_is_unnamed, closed())) else ()
        for service in closed():
            taken = {each["port"] for one in (service, later(service)) for each in one["spec"]["ports"]}
            free = (number for number in count(_FIRST_NUMBER) if number not in taken)
            added = [
                {"name": name, "port": next(free), "protocol": "TCP", "targetPort": _NO_POD}
                for name in _ports(service, called)
            ]
            yield from amend(service, {"spec": {"ports": _beside(service, added)}}, "a second port, for the new pods")
        yield from self._seen()
        yield from self._unpublish(live, "named")

    def reaches(self, live: Live, pods: Sequence[Obj]) -> bool:
        slices = (live.get(_slice(each, "new")) for each in self._services(live))
        reached = {each["targetRef"]["name"] for one in slices for each in dig(one, "endpoints", default=[])}
        return not reached.isdisjoint(map(name_of, pods))

    def publish(self, live: Live, pods: Sequence[Obj], later: Edit, called: Collection[tuple[str, int]]) -> Actions:
        for service in (each for each in self._services(live) if _ports(each, called)):
            yield from _publish(live, service, "new", _content(later(service), _ports(service, called), pods))

    def close(self, live: Live) -> Actions:
        """Call once no API server calls the port."""
        for service in (opened := list(filter(_numbers, self._services(live)))):
            yield from self._bridge(live, service)
        yield from self._seen() if any(map(_is_unnamed, opened)) else ()
        for service in filter(_numbers, self._services(live)):
            own = [merged(each, {"name": None}) if each["name"] == _ONLY else each for each in _own_ports(service)]
            yield from amend(service, {"spec": {"ports": own}}, "remove the second port")
        yield from self._unpublish(live, "new")
        if any(live.get(_slice(each, "named")) for each in self._services(live)):
            yield from self._seen()
            yield from self._unpublish(live, "named")

    def called_by(self, live: Live, config: Obj, *, second: bool) -> Obj:
        """`config` with each `clientConfig` on the second port, or else on the port that it stands for."""
        numbers, config = {name_of(each): _numbers(each) for each in self._services(live)}, deepcopy(config)
        for each in filter(None, (one.get("service") for one in client_configs_for(config, self.namespace, numbers))):
            pairs = numbers[each["name"]].items()
            other = dict(pairs) if second else {number: port for port, number in pairs}
            each["port"] = other.get(each.get("port", 443), each.get("port", 443))
        return config

    def _bridge(self, live: Live, service: Obj) -> Iterator[Change]:
        """kube-proxy finds a port's endpoints by its name. Both names have them while the port is renamed."""
        if _is_unnamed(service):
            pods = live.find(kinds.POD, self.namespace)
            selected = [
                pod for pod in pods if is_ready(pod) and selects(selectors.selector_of(service), labels_of(pod))
            ]
            ports = dict.fromkeys(("", _ONLY), int(_own_ports(service)[0]["port"]))
            yield from _publish(live, service, "named", _content(service, ports, selected))

    def _unpublish(self, live: Live, purpose: str) -> Iterator[Change]:
        for service in self._services(live):
            if found := live.get(_slice(service, purpose)):
                yield delete(found, "it is no longer needed")

    def _seen(self) -> Actions:
        yield Elapsed(self.wait, "every node has had time to see the Service's ports")

    def _services(self, live: Live) -> list[Obj]:
        return selectors.services(live, self.namespace, self.services)


def kept(found: Obj, wanted: Obj) -> Obj:
    """The Service `wanted`, with the second ports of the live one."""
    second = [each for each in dig(found, "spec", "ports", default=[]) if each.get("name", "").startswith(_SECOND)]
    return merged(wanted, {"spec": {"ports": _beside(wanted, second)}}) if second else wanted


def _beside(service: Obj, second: list[Obj]) -> list[Obj]:
    return [*({"name": _ONLY} | each for each in _own_ports(service)), *second]


def _own_ports(service: Obj) -> list[Obj]:
    return [each for each in dig(service, "spec", "ports", default=[]) if not each.get("name", "").startswith(_SECOND)]


def _ports(service: Obj, called: Collection[tuple[str, int]]) -> dict[str, int]:
    return {f"{_SECOND}{port}": port for name, port in sorted(called) if name == name_of(service)}


def _numbers(service: Obj) -> dict[int, int]:
    """For each port that has a second one, the number of that."""
    second = (each for each in dig(service, "spec", "ports", default=[]) if each not in _own_ports(service))
    return {int(each["name"].removeprefix(_SECOND)): each["port"] for each in second}


def _is_unnamed(service: Obj) -> bool:
    return any(each.get("name", _ONLY) == _ONLY for each in _own_ports(service))


def _slice(service: Obj, purpose: str) -> Ref:
    return kinds.ENDPOINT_SLICE.ref(f"{name_of(service)}-llmaz-migrate-{purpose}", Ref.of(service).namespace)


def _content(service: Obj, ports: dict[str, int], pods: Sequence[Obj]) -> Obj:
    """An EndpointSlice's fields. `ports` has, for each name, the Service's port whose target it gets."""
    is_v6 = dig(service, "spec", "ipFamilies", default=["IPv4"])[0] == "IPv6"
    endpoints = [
        {
            "addresses": [each["ip"]],
            "conditions": {"ready": True},
            "targetRef": {"kind": kinds.POD.name, "namespace": Ref.of(pod).namespace, "name": name_of(pod)},
        }
        for pod in pods
        for each in dig(pod, "status", "podIPs", default=[])
        if (":" in each["ip"]) == is_v6
    ]
    targets = ((name, pod_port(service, pod["spec"], port)) for name, port in ports.items() for pod in pods[:1])
    listed = [{"name": name, "port": target, "protocol": "TCP"} for name, target in targets]
    return {"addressType": "IPv6" if is_v6 else "IPv4", "endpoints": endpoints, "ports": listed}


def _publish(live: Live, service: Obj, purpose: str, content: Obj) -> Iterator[Change]:
    ref, why = _slice(service, purpose), "endpoints for the Service's temporary ports"
    if found := live.get(ref):
        yield from amend(found, content, why)
        return
    labels = {"kubernetes.io/service-name": name_of(service), "endpointslice.kubernetes.io/managed-by": marks.PREFIX}
    owner = {"apiVersion": "v1", "kind": service["kind"], "name": name_of(service), "uid": service["metadata"]["uid"]}
    yield create(
        ref.kind.new(ref.name, ref.namespace, metadata={"labels": labels, "ownerReferences": [owner]}, **content), why
    )
