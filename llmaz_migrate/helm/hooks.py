"""A chart's hooks: objects that Helm creates around an install or an upgrade, outside the release's manifest."""

from dataclasses import dataclass

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, annotations_of, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.text.plain import load_plain

_EVENTS, _DELETE_POLICY = "helm.sh/hook", "helm.sh/hook-delete-policy"


@dataclass(frozen=True, slots=True)
class Hook:
    obj: Obj
    subchart: tuple[str, ...]

    @property
    def events(self) -> set[str]:
        return _words(self.obj, _EVENTS)

    @property
    def on_upgrade(self) -> bool:
        return bool(self.events & {"pre-upgrade", "post-upgrade"})

    @property
    def on_install(self) -> bool:
        return bool(self.events & {"pre-install", "post-install"})

    @property
    def on_rollback(self) -> bool:
        return bool(self.events & {"pre-rollback", "post-rollback"})

    @property
    def is_deleted_before_creation(self) -> bool:
        return "before-hook-creation" in (_words(self.obj, _DELETE_POLICY) or {"before-hook-creation"})


def hook_in(document: Document) -> Hook | None:
    if _EVENTS not in document.outline:
        return None
    obj = document.whole() or load_plain(document.text)
    if not (dig(obj, "kind") and dig(obj, "metadata", "annotations", _EVENTS)):
        return None
    if not document.obj:  # it has a generateName, to which the API server adds a suffix
        obj = merged(obj, {"metadata": {"name": f"{dig(obj, 'metadata', 'generateName')}xxxxx"}})
    return Hook(obj, document.subchart)


def is_deleted_on_success(obj: Obj) -> bool:
    return "hook-succeeded" in _words(obj, _DELETE_POLICY)


def pod_template(obj: Obj) -> Obj | None:
    """The pod or pod template of a hook that Helm waits for: a Pod or a Job."""
    if obj["kind"] == kinds.POD.name:
        return obj
    return dig(obj, "spec", "template") if obj["kind"] == kinds.JOB.name else None


def _words(obj: Obj, annotation: str) -> set[str]:
    return {word.strip().lower() for word in str(annotations_of(obj).get(annotation, "")).split(",")} - {""}
