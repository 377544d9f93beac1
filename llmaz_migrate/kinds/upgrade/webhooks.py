"""Whether the API server can call a release's webhooks and APIServices. Pods that are ready prove neither."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover.gates.diagnosis import diagnosed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, unproven, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.words import some
from llmaz_migrate.observe import probes


def failing(live: Live, services: Collection[Ref]) -> dict[str, str]:
    """By name, with the cause. It sends the observer's dry runs, so it sees what a user's request would meet."""
    assert isinstance(live, ClusterLive)
    client, causes = live.clusters.home, {}
    every = probes.webhooks(client)
    own = [each for each in every if each.service in services]
    for objects in probes.find(client, own, every).by_service.values():
        for answer in (probes.send(client, obj) for obj in objects):
            if (name := probes.failed_webhook(answer)) in {each.name for each in own}:
                causes[str(name)] = diagnosed(redacted(answer.message))
    for found in live.find(kinds.API_SERVICE):
        service = dig(found, "spec", "service")
        if service and kinds.SERVICE.ref(service["name"], service["namespace"]) in services:
            for condition in dig(found, "status", "conditions", default=[]):
                if condition["type"] == "Available" and condition["status"] != "True":
                    causes[name_of(found)] = condition.get("message", "it is not available")
    return causes


@dataclass(frozen=True)
class WebhooksAnswer(Gate):
    services: Collection[Ref]
    failing_before: Collection[str]

    @property
    def reason(self) -> str:
        return "the API server can call the release's webhooks"

    def needs(self, live: Live) -> Iterator[Permission]:
        for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.API_SERVICE):
            yield Permission("list", kind.group, live.plural(kind))

    def check(self, live: Live, waited: float) -> Verdict:
        causes = failing(live, self.services)
        if new := [name for name in causes if name not in self.failing_before]:
            return waiting(f"{new[0]}: {causes[new[0]]}")
        return unproven(f"going on, though {some(causes)} cannot be called, as before the run") if causes else DONE
