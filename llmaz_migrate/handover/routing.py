"""Routing a held controller's requests to one ReplicaSet, together with the webhooks and versions that it serves."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from llmaz_migrate.handover import hold, probes, second_port, selectors
from llmaz_migrate.handover.gates.endpoints import Routed, responses
from llmaz_migrate.handover.handover import Handover
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.handover.retained import Retained
from llmaz_migrate.handover.second_port import SecondPort
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Actions, Change, Elapsed, Gate, Note, Verdict, unproven, update, waiting
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import TEMPLATE_HASH
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.references import (
    WEBHOOK_CONFIG_KINDS,
    WebhookEndpoint,
    client_configs_for,
    find_webhooks,
    service_in,
    webhook_configs,
    webhooks_of,
)

_INJECTION_SECONDS = 30


class Conversions(Protocol):
    """The CRDs whose served versions change with the pods that convert them."""

    @property
    def gaining(self) -> Collection[str]: ...

    @property
    def losing(self) -> Collection[str]: ...

    def gain(self, live: Live, ca_bundle: str) -> Iterator[Change]: ...

    def lose(self, live: Live) -> Iterator[Change]: ...

    def end_webhooks(self, live: Live, *, with_versions: bool) -> Iterator[Change]: ...


@dataclass(frozen=True)
class Routing:
    handover: Handover
    template_hash: str  # of its new side
    configs: WebhookConfigs
    side: hold.Side
    conversions: Conversions
    retained: Retained

    def responses(self, live: Live, pods: Sequence[Obj]) -> Verdict:
        """Whether the pods serve each webhook that they are going to get."""
        services = map(self._service, selectors.services(live, self.configs.namespace, self.configs.services))
        paths = {(each.protocol, each.service, each.port, each.path): each for each in self._wanted(live)}
        return responses(live, pods, paths.values(), services)

    def has_switched(self, live: Live) -> bool:
        return all(selectors.selector_of(each).get(TEMPLATE_HASH) == self.template_hash for each in self._shared(live))

    def switch(self, live: Live) -> Actions:
        if self.side == "declared":
            yield from self._note_dropped(live)
            yield from [CaInjected(self)] * bool(self.without_ca(live))
        if self._port.is_open(live):
            yield from self._leave_second_port(live)
        yield from self._stop_dropped(live)
        if is_detoured := self._needs_second_port(live):
            yield from self._open_second_port(live)
            reached = [each for config in self._all(live) for each in self._active(self._config(live, config, True))]
            yield from probes.trusted(live, self.configs.namespace, filter(self._is_shared, reached), None, self._probe)
            yield from probes.remove_probe(live, self._probe)
            yield from self._activate(live, second=True)
        elif ended := list(self.conversions.end_webhooks(live, with_versions=not self._rules_differ(live))):
            yield from ended  # the new pods may not convert at all
            yield self._seen("that the conversion webhook is gone")
        # New versions come first: a new rule may match a request only once that is converted.
        at_once = is_detoured or not self.conversions.gaining

        def edit(config: Obj) -> Obj:
            is_due = (at_once or "webhooks" not in config) and not self._is_dropped(config)
            return self._edit(live, False, config) if is_due else config

        yield from self.handover.route(live, self._service, self.configs, self.template_hash, edit)
        yield from self._activate(live, second=False)

    def serve_early(self, live: Live, restart: Actions) -> Actions:
        """For new pods that cannot start without the new versions. They get the conversions as soon as they listen."""
        if has_port := not second_port.obstacle(live, self._shared(live)):
            yield from self._open_second_port(live)
            unused = (
                each for each in self._all(live) if _served(each) == 1 and name_of(each) in self.conversions.gaining
            )
            yield from self._update(live, list(unused), second=True)
        yield from self.conversions.gain(live, self._ca_bundle(live))
        yield from restart
        yield from self._port.publish(live, self._pods(live), self._ports, self._called(live)) if has_port else ()

    def close_second_port(self, live: Live) -> Actions:
        yield from probes.remove_probe(live, self._probe)
        yield from self._port.close(live)

    def note_as_before(self, live: Live) -> Iterator[Change]:
        """An earlier hand-over's notes say how its old pods were called, and those may be gone."""
        for obj in (*selectors.services(live, self.configs.namespace, self.configs.services), *self._all(live)):
            yield from update(obj, hold.as_before(obj, self.configs), "note how the serving pods are called")

    def without_ca(self, live: Live) -> list[Ref]:
        """The objects that get a webhook whose `caBundle` is yet to be injected."""
        wanted = {each for each in self._wanted(live) if each.verified and not each.ca_bundle}
        return sorted({each.source for each in wanted - set(self._now(live))})

    def _activate(self, live: Live, *, second: bool) -> Actions:
        conversions, others = self.conversions, [each for each in self._all(live) if "webhooks" not in each]
        staying = [each for each in others if not (second and name_of(each) in conversions.losing)]
        yield from self._update(live, staying, second=second)
        gains = list(conversions.gain(live, self._ca_bundle(live)))
        yield from gains
        if gains or (conversions.gaining and any(self._update(live, self._admission(live), second=second))):
            yield self._seen("the new versions")
        changed = False
        for change in self._update(live, self._admission(live), second=second):
            changed = True
            yield change
        if (changed or second) and self.handover.old.pods(live):
            yield self._seen("the new webhooks")
        if losses := list(conversions.lose(live)):
            yield from losses
            yield self._seen("which versions are served")

    def _update(self, live: Live, configs: Sequence[Obj], *, second: bool) -> Iterator[Change]:
        why = "call the Service's second port" if second else "the webhooks that the pods serve"
        for config in configs:
            yield from update(config, self._config(live, config, second), why)

    def _config(self, live: Live, config: Obj, second: bool) -> Obj:
        return self.configs.edited(config, partial(self._edit, live, second))

    def _edit(self, live: Live, second: bool, config: Obj) -> Obj:
        wanted = hold.config_for(self._direct(live, config), self.configs.suffix, self.side)
        if hold.note_of(config, self.configs.suffix) and (
            "webhooks" in config or name_of(config) in self.conversions.gaining
        ):
            wanted = self._with_ca(live, wanted)
        return self._port.called_by(live, wanted, second=True) if second else wanted

    def _direct(self, live: Live, config: Obj) -> Obj:
        return self._port.called_by(live, config, second=False) if self._port.is_open(live) else config

    def _with_ca(self, live: Live, config: Obj) -> Obj:
        """A new webhook gets the `caBundle` of another on its Service, which an injector may write only later."""
        config = deepcopy(config)
        for each in client_configs_for(config, self.configs.namespace, self.configs.services):
            if not (hold.has_ca(each) or each.get("insecureSkipTLSVerify")):
                bundle = self._ca_bundle(live, (service_in(each) or {})["name"])
                each.update({"caBundle": bundle} if bundle else {})
        return config

    def _ca_bundle(self, live: Live, service: str = "") -> str:
        found = find_webhooks(live, self.configs.namespace, [service] if service else self.configs.services)
        return next((each.ca_bundle for each in found if hold.has_ca({"caBundle": each.ca_bundle})), "")

    def _service(self, service: Obj) -> Obj:
        return second_port.kept(service, self._ports(service))

    def _ports(self, service: Obj) -> Obj:
        return hold.service_for(service, self.configs.suffix, self.side, {TEMPLATE_HASH: self.template_hash})

    def _stop_dropped(self, live: Live) -> Actions:
        """The new pods may lack a webhook that is dropped. If no other takes its place, it can simply go first."""
        if self._is_pending(live) and (paths := self._lost(live)):
            if not lost(self._admissions(self._wanted(live)), self._now(live)):
                yield from self._update(live, self._admission(live), second=False)
                yield self._seen("the webhooks")
            elif obstacle := second_port.obstacle(live, self._shared(live)):
                yield Note(f"A request to {some(paths)} on a new connection fails for a few seconds, since {obstacle}.")

    def _is_pending(self, live: Live) -> bool:
        return not self.has_switched(live) and bool(self.handover.old.replica_sets(live))

    def _lost(self, live: Live) -> list[str]:
        return lost(self._admissions(self._now(live)), self._wanted(live))

    def _admissions(self, webhooks: Iterable[WebhookEndpoint]) -> Iterator[WebhookEndpoint]:
        return (each for each in webhooks if each.protocol == "admission" and self._is_shared(each))

    def _needs_second_port(self, live: Live) -> bool:
        if not self._is_pending(live):
            return False
        is_wanted = self._lost(live) or self._rules_differ(live)
        is_needed = is_wanted and not second_port.obstacle(live, self._shared(live))
        return bool(is_needed or self._port.is_open(live))

    def _rules_differ(self, live: Live) -> bool:
        """A rule for a version that is removed needs a conversion that the new pods may lack."""
        return bool(self.conversions.losing) and any(self._update(live, self._admission(live), second=False))

    def _open_second_port(self, live: Live) -> Actions:
        return self._port.open(live, self._pods(live), self._ports, self._called(live))

    def _leave_second_port(self, live: Live) -> Actions:
        """If it reaches the pods that are to terminate, the Services' own ports are free to be switched back."""
        if not self._port.reaches(live, self.handover.old.pods(live)):
            return
        if any(self._direct(live, each) != each for each in self._admission(live)):
            for service in self._shared(live):
                yield from update(service, self._service(service), "only the pods that stay")
            yield Routed(self.handover.new.deployment, self.handover.new.services, True, self.template_hash)
            yield Elapsed(self.handover.api_server_wait, "every node has had time to see the endpoints")
        if self.has_switched(live):
            yield from self._activate(live, second=False)
        yield self._seen("the webhooks")
        yield from self._port.close(live)

    def _note_dropped(self, live: Live) -> Iterator[Change]:
        """A webhook configuration that the chart drops is retained, and so not annotated by the installer."""
        for config in self._admission(live):
            is_noted = hold.note_of(config, self.configs.suffix).get("declared") == {}
            if self.retained.is_dropped(config) and not is_noted:
                note = {"declared": {}, "before": hold.own_webhooks(config, self.configs)}
                noted = hold.as_before(hold.with_note(config, self.configs.suffix, note), self.configs)
                yield from update(config, noted, "the chart drops it")

    def _is_dropped(self, config: Obj) -> bool:
        return "webhooks" in config and hold.note_of(config, self.configs.suffix).get(self.side) == {}

    def _all(self, live: Live) -> list[Obj]:
        return held_or_calling(live, self.configs)

    def _admission(self, live: Live) -> list[Obj]:
        """Those that lose all their webhooks come last, so that no request skips both an old and a new one."""
        return sorted((each for each in self._all(live) if "webhooks" in each), key=self._is_dropped)

    def _now(self, live: Live) -> list[WebhookEndpoint]:
        return [each for config in self._all(live) for each in self._active(self._direct(live, config))]

    def _wanted(self, live: Live) -> list[WebhookEndpoint]:
        configs = (each for each in self._all(live) if self.side == "before" or not self.retained.is_dropped(each))
        return [each for config in configs for each in self._active(self._edit(live, False, config))]

    def _active(self, config: Obj) -> Iterator[WebhookEndpoint]:
        if "webhooks" in config:
            config = config | {"webhooks": [each for each in config["webhooks"] if each.get("rules")]}
        is_due = name_of(config) in self.conversions.gaining
        if not is_due and (_served(config) == 1 or (_served(config) and name_of(config) in self.conversions.losing)):
            return
        yield from webhooks_of(config, self.configs.namespace, self.configs.services)

    def _called(self, live: Live) -> set[tuple[str, int]]:
        return {(each.service, each.port) for each in self._wanted(live) if self._is_shared(each)}

    def _pods(self, live: Live) -> list[Obj]:
        return [pod for pod in self.handover.new.pods(live) if not is_terminating(pod)]

    def _shared(self, live: Live) -> list[Obj]:
        return selectors.services(live, self.configs.namespace, self.handover.new.services)

    def _is_shared(self, webhook: WebhookEndpoint) -> bool:
        """An APIService has no path, so it needs no second port."""
        return webhook.service in self.handover.new.services and webhook.protocol != "api"

    def _seen(self, what: str) -> Elapsed:
        return Elapsed(self.handover.api_server_wait, f"every API server has had time to see {what}")

    @property
    def _port(self) -> SecondPort:
        return SecondPort(self.configs.namespace, self.configs.services, self.handover.api_server_wait)

    @property
    def _probe(self) -> Ref:
        return replace(probes.CONFIGURATION, name=f"{probes.CONFIGURATION.name}-{self.retained.name}")


def lost(now: Iterable[WebhookEndpoint], later: Sequence[WebhookEndpoint]) -> list[str]:
    """The paths that are called now, and not at the same Service and port later."""
    staying = {(each.service, each.port, each.path) for each in later}
    return sorted({each.path for each in now if (each.service, each.port, each.path) not in staying})


def held_or_calling(live: Live, configs: WebhookConfigs) -> list[Obj]:
    """The webhook configurations, CRDs and APIServices that call the Services, or will."""
    every = (obj for kind in WEBHOOK_CONFIG_KINDS for obj in live.find(kind) if marks.PROBE not in labels_of(obj))
    own = (configs.namespace, configs.services)
    return [obj for obj in every if hold.note_of(obj, configs.suffix) or client_configs_for(obj, *own)]


def trust(live: Live, configs: WebhookConfigs, bundles: Sequence[str]) -> Iterator[Change]:
    """Adds the chart's new CAs to each `caBundle`, since an old pod may load the new certificate at any time."""
    found = list(webhook_configs(live, configs.namespace, configs.services))
    for config in found:
        wanted = deepcopy(config)
        for each in filter(hold.has_ca, client_configs_for(wanted, configs.namespace, configs.services)):
            each["caBundle"] = hold.with_cas(each["caBundle"], bundles)
        yield from update(config, wanted, "trust the chart's new CA too")


def _served(config: Obj) -> int:
    return sum(each["served"] for each in config["spec"]["versions"]) if config["kind"] == kinds.CRD.name else 0


@dataclass(frozen=True)
class CaInjected(Gate):
    routing: Routing

    @property
    def reason(self) -> str:
        return "each new webhook has a caBundle"

    def check(self, live: Live, waited: float) -> Verdict:
        if not (lacking := self.routing.without_ca(live)):
            return DONE
        said = f"{some(lacking)} has none"
        return waiting(said) if waited < _INJECTION_SECONDS else unproven(f"continuing, though {said}")
