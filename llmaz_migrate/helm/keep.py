"""The annotation `helm.sh/resource-policy: keep`, which stops Helm from deleting an object."""

from collections.abc import Iterable, Mapping

from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.marks import KEEP
from llmaz_migrate.model.objects import Obj, Ref, annotations_of


def keep(live: Live, refs: Iterable[Ref], more: Mapping[str, str] = {}) -> Actions:
    """Annotates the objects. `more` are the equivalent annotations of other tools."""
    patch = {"metadata": {"annotations": KEEP | {**more}}}
    for ref in refs:
        if ref.kind == kinds.CRD:
            found = next((crd for crd in live.find(kinds.CRD) if Ref.of(crd) == ref), None)
        else:
            found = live.get(ref)
        if found:
            yield from amend(found, patch, "Helm keeps it even when a chart stops rendering it")


def unkeep(live: Live, refs: Iterable[Ref]) -> Actions:
    for found in filter(None, map(live.get, refs)):
        yield from amend(found, {"metadata": {"annotations": dict.fromkeys(KEEP)}}, "the release has it again")


def is_kept(obj: Obj | None) -> bool:
    return KEEP.items() <= annotations_of(obj or {}).items()
