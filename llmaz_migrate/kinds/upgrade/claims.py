"""PersistentVolumeClaims: a new claim template does not change them, and a rollback restores neither size nor data."""

import re
from collections.abc import Iterable, Iterator, Sequence

from llmaz_migrate.handover.gates.pods import why_stuck
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import container_statuses, has_started, live_pods
from llmaz_migrate.model.quantities import quantity
from llmaz_migrate.model.words import some
from llmaz_migrate.release.immutable import CLAIM_SIZE, Recreated


class Claim(Frozen):
    ref: Ref
    size: str
    obstacle: str
    """Why it cannot be expanded, if it cannot."""

    @property
    def patch(self) -> Obj:
        return {"spec": {"resources": {"requests": {"storage": self.size}}}}

    def is_smaller(self, found: Obj) -> bool:
        return quantity(dig(found, *CLAIM_SIZE)) < quantity(self.size)


def to_grow(live: Live, recreated: Recreated) -> Iterator[Claim]:
    before, after = recreated.claim_sizes
    for name, size in after.items():
        if not re.fullmatch(r"\d+(\.\d+)?([kMGTPE]|[KMGTPE]i)?", str(size)) or before.get(name) in (None, size):
            continue
        for found in live.find(kinds.VOLUME_CLAIM, recreated.ref.namespace):
            if re.fullmatch(rf"{re.escape(f'{name}-{recreated.ref.name}')}-\d+", name_of(found)):
                claim = Claim(ref=Ref.of(found), size=str(size), obstacle=_obstacle(live, found))
                yield from [claim] * claim.is_smaller(found)


def _obstacle(live: Live, claim: Obj) -> str:
    if dig(claim, "status", "phase") != "Bound":
        return "it is not bound"
    if not (name := dig(claim, "spec", "storageClassName")):
        return "it has no StorageClass"
    expands = dig(live.get(kinds.STORAGE_CLASS.ref(name)), "allowVolumeExpansion")
    return "" if expands else f"the StorageClass {name} does not allow volume expansion"


def grow(claims: Sequence[Claim], live: Live) -> Actions:
    for claim in claims:
        if (found := live.get(claim.ref)) and claim.is_smaller(found):
            yield from amend(found, claim.patch, "as its StatefulSet's claim template asks")


def not_shrunk(live: Live, previous: Iterable[Document], namespace: str) -> list[Document]:
    """The previous documents with each claim at its live size, since the API server rejects a smaller one."""

    def sized(document: Document) -> Obj:
        if document.obj.get("kind") == kinds.VOLUME_CLAIM.name and (found := live.get(document.ref(namespace))):
            claim = Claim(ref=Ref.of(found), size=dig(found, *CLAIM_SIZE), obstacle="")
            return dict(merged(document.obj, claim.patch)) if claim.is_smaller(document.obj) else document.obj
        return document.obj

    return [each.with_object(sized(each)) for each in previous]


def written_to(live: Live, changed: Iterable[Ref], is_requested: bool) -> Findings:
    """Before a rollback: the StatefulSets that are not ready, and whose new pods have run on their volumes."""
    for found in filter(None, (live.get(ref) for ref in changed if ref.kind == kinds.STATEFUL_SET)):
        new = (pod for pod in live_pods(live, Ref.of(found)) if workloads.is_updated(pod, found))
        if (writers := list(filter(_has_run_on_a_claim, new))) and not workloads.counts(found).is_done:
            stuck = "".join(f"\n{why}" for pod in writers if (why := why_stuck(live, pod)))
            cause = (
                f"{Ref.of(found)} is not ready, and its new version has run on the volumes of "
                f"{some(map(name_of, writers))}. It may have changed their data.{stuck}"
            )
            remedy = "Roll back only if the previous version can read that data, or once you have restored it."
            yield warning("data-changed", cause, remedy) if is_requested else error("data-changed", cause, remedy)


def _has_run_on_a_claim(pod: Obj) -> bool:
    started = map(has_started, container_statuses(pod))
    return any("persistentVolumeClaim" in each for each in pod["spec"].get("volumes", [])) and any(started)
