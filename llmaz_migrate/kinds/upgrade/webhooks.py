"""Whether the API server can call a release's webhooks and APIServices. Ready pods do not prove that."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.handover.gates.endpoints import diagnosed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, unproven, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Ref, dig, name_of
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.words import some
from llmaz_migrate.observe import probes
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, called_by
from llmaz_migrate.release.diff import ReleaseDiff

_API_VERSION = re.compile(r"v\d+((alpha|beta)\d+)?\.")  # begins the name of an APIService


def services(live: Live, diff: ReleaseDiff) -> tuple[Ref, ...]:
    """The release's Services that the API server calls, now or under the new chart."""
    declared = (diff.rendered.refs[ref].obj for ref in diff.rendered.of_kind(*WEBHOOK_CONFIG_KINDS))
    found = (each for kind in WEBHOOK_CONFIG_KINDS for each in live.find(kind))
    own = {*diff.old.of_kind(kinds.SERVICE), *diff.rendered.of_kind(kinds.SERVICE)}
    return tuple(sorted(own & called_by((*declared, *found)))) if own else ()


def failing(live: Live, services: Collection[Ref]) -> dict[str, tuple[Ref, str]]:
    """The failing webhooks and APIServices by name, each with its Service and the cause. Probes by dry runs."""
    assert isinstance(live, ClusterLive)
    client, causes = live.clusters.home, {}
    every = probes.webhooks(client)
    found = probes.find(client, [each for each in every if each.service in services], every)
    for service, objects in found.by_service.items():
        for answer in (probes.send(client, obj) for obj in objects):
            if (name := probes.failed_webhook(answer)) is not None and name not in found.strangers:
                causes[name or "conversion"] = service, diagnosed(redacted(answer.message))
    for each in live.find_if_readable(kinds.API_SERVICE) or ():
        named = dig(each, "spec", "service")
        if named and (service := kinds.SERVICE.ref(named["name"], named["namespace"])) in services:
            for condition in dig(each, "status", "conditions", default=[]):
                if condition["type"] == "Available" and condition["status"] != "True":
                    causes[name_of(each)] = service, condition.get("message", "it is not available")
    return causes


@dataclass(frozen=True)
class WebhooksAvailable(Gate):
    services: Collection[Ref]
    failing_before: Collection[str]

    @property
    def reason(self) -> str:
        return "the API server can call the release's webhooks"

    def needs(self, live: Live) -> Iterator[Permission]:
        for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS):
            yield Permission("list", kind.group, live.plural(kind))

    def check(self, live: Live, waited: float) -> Verdict:
        causes = failing(live, self.services)
        # A new version of an aggregated API is as unavailable as the rest of its group.
        groups = {name.partition(".")[2] for name in self.failing_before if _API_VERSION.match(name)}
        known = {*self.failing_before, *(n for n in causes if _API_VERSION.match(n) and n.partition(".")[2] in groups)}
        if new := [name for name in causes if name not in known]:
            return waiting(f"{new[0]}: {causes[new[0]][1]}")
        return unproven(f"continuing, though {some(causes)} cannot be called, as before the run") if causes else DONE
