"""Finishing a run of an earlier release, which served from a temporary copy of the controller: a stand-in."""

from collections.abc import Iterator, Sequence

from llmaz_migrate.handover.reconnect import AS_DECLARED, STATE, TOGGLED, WebhookConfigs
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Change, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, is_terminating
from llmaz_migrate.model.patches import merged

LABEL = f"{marks.PREFIX}/stand-in"


def exists(live: Live, objects: Sequence[Ref]) -> bool:
    """By its ServiceAccount, which was created first, and is deleted last."""
    return bool(objects and live.get(objects[0]))


def remove(live: Live, objects: Sequence[Ref]) -> Iterator[Change]:
    if exists(live, objects) and not dig(live.get(objects[-1]), "spec", "replicas"):
        for found in filter(None, map(live.get, reversed(objects))):
            if not is_terminating(found):
                yield delete(found, "the stand-in is done")


def with_state(obj: Obj, configs: WebhookConfigs) -> Obj:
    """Version 0.1.0 toggled the trailing slashes, and left no annotation."""
    if STATE in annotations_of(obj) or not configs.keeps_connections(obj):
        return obj
    slashes = TOGGLED if all(path.endswith("/") for path in configs.paths(obj)) else AS_DECLARED
    return merged(obj, {"metadata": {"annotations": {STATE: f"stand-in,{slashes}"}}})
