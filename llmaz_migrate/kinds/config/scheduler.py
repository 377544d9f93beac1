"""Whether a scheduler of some name runs. No API lists them, so this looks for its Lease or Deployment."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Finding, error
from llmaz_migrate.model.leases import holder_of, renewal_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.text.plain import load_plain

_BUILT_IN = "default-scheduler"  # a managed control plane shows no trace of it
_CONFIGURATION = "KubeSchedulerConfiguration"
_CLOCKS_MAY_DIFFER = timedelta(seconds=30)


def check(live: Live, name: str) -> Iterator[Finding]:
    if name != _BUILT_IN and not (_holds_a_lease(live, name) or _is_deployed(live, name)):
        yield error(
            "no-scheduler",
            f"No scheduler named {name} was found running, so pods that ask for it would stay Pending.",
            "Start it. If it runs where this cannot see it, add --skip-check no-scheduler.",
        )


def _holds_a_lease(live: Live, name: str) -> bool:
    return any(
        live.now() - datetime.fromisoformat(renewal_of(lease))
        < timedelta(seconds=dig(lease, "spec", "leaseDurationSeconds", default=0)) + _CLOCKS_MAY_DIFFER
        for lease in live.find(kinds.LEASE, fields=f"metadata.name={name}")
        if holder_of(lease) and renewal_of(lease)
    )


def _is_deployed(live: Live, name: str) -> bool:
    ready = (found for found in live.find(kinds.DEPLOYMENT) if dig(found, "status", "readyReplicas"))
    return any(name in _names_served(live, deployment) for deployment in ready)


def _names_served(live: Live, deployment: Obj) -> Iterator[str]:
    """The profiles of the configuration that it mounts. A flag would not do: clients of a scheduler have one too."""
    spec = template_of(deployment)["spec"]
    words = (word for each in spec["containers"] for word in (*each.get("command", []), *each.get("args", [])))
    if not any("--config" in word for word in words):
        return
    for kind, name in read_by(spec.get("volumes")):
        found = live.get(kind.ref(name, Ref.of(deployment).namespace)) if kind == kinds.CONFIG_MAP else None
        for text in dig(found, "data", default={}).values():
            with suppress(yaml.YAMLError):
                if _CONFIGURATION in text and isinstance(profiles := dig(load_plain(text), "profiles"), list):
                    yield from (dig(profile, "schedulerName", default=_BUILT_IN) for profile in profiles)
