"""The fields of one object that do not come from its chart, and which of them an upgrade undoes."""

import base64
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, annotations_of, dig
from llmaz_migrate.model.patches import by_key, is_subset, owned

Field = tuple[str, ...]  # an item of a list is "[its key]"
Origin = Literal["edit", "post-renderer", "values", "unknown"]

_WITH_FIELDS_OF_THEIR_OWN = ("containers", "initContainers", "webhooks")
# Scheduling fields. None has a default, so one that is set was set by somebody.
PLACEMENT = ("tolerations", "nodeSelector", "affinity", "hostNetwork", "runtimeClassName", "imagePullSecrets")
_USUALLY_ADDED = {
    *PLACEMENT,
    *("priorityClassName", "topologySpreadConstraints", "hostAliases", "dnsConfig", "initContainers"),
    *("env", "envFrom", "volumes", "volumeMounts", "resources", "annotations"),
}
# Maintained by the API server, a controller or this tool. A changed namespace is not a user's edit.
_SYSTEM_FIELDS = {
    *("apiVersion", "status", "namespace", "caBundle", "managedFields", "ownerReferences", "finalizers"),
    *("uid", "resourceVersion", "generation", "creationTimestamp", "serviceAccount"),
    *(marks.LAST_APPLIED, marks.MANAGED_BY, *marks.KEEP, "kubectl.kubernetes.io/restartedAt"),
}
_BOOKKEEPING = (
    *(marks.PREFIX, "meta.helm.sh/", "deployment.kubernetes.io/"),
    *("argocd.argoproj.io/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/"),
)


@dataclass(frozen=True, slots=True)
class Undone:
    field: Field
    origin: Origin
    now: Any  # None: it was removed, and the upgrade restores it. Of a list, only the items that are lost.
    then: Any


def fields_of(obj: Obj | None) -> dict[Field, Any]:
    if not obj:
        return {}
    if obj.get("kind") == kinds.SECRET.name and obj.get("stringData"):
        encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in obj["stringData"].items()}
        obj = obj | {"data": (obj.get("data") or {}) | encoded, "stringData": None}
    ignored = ("versions",) if obj.get("kind") == kinds.CRD.name else ("rules",) if "aggregationRule" in obj else ()
    return {field: value for field, value in _leaves(obj, ()) if field[-1] not in ignored}


def has(value: Any, wanted: Any) -> bool:
    """Whether a field that holds `value` keeps the setting `wanted`."""
    if value is None or wanted is None:
        return value is wanted
    if isinstance(value, list) and isinstance(wanted, list):
        return not _beyond(wanted, value)
    return is_subset(value, wanted)


def repository(image: str) -> str:
    return Image.parse(image).repository.removeprefix("index.").removeprefix("docker.io/").removeprefix("library/")


def registry(image: str) -> str:
    host, slash, _ = repository(image).partition("/")
    return host if slash and (host == "localhost" or "." in host or ":" in host) else ""


class ObjectEdits:
    def __init__(
        self, found: Obj, recorded: Obj, pristine: Obj | None, given: Collection[str], defaults: Collection[str] = ()
    ) -> None:
        """`pristine` is the object as the installed chart renders it, if that is known.

        `given` are the strings in the release's values, and `defaults` those in the installed chart's.
        """
        self.found, self.pristine, self.given, self.defaults = found, pristine, given, defaults
        self._live, self._recorded, self._pristine = map(fields_of, (found, recorded, pristine))
        self._edited = edited_fields(found)

    def undone_by(self, after: Obj) -> Iterator[Undone]:
        then = fields_of(after)
        for field in {**self._live, **self._recorded, **self._pristine}:
            now, wanted = self._live.get(field), then.get(field)
            if field[-1] == "image" and isinstance(now, str) and isinstance(wanted, str):
                yield from self._image(field, now, wanted)
            elif origin := self._origin(field):
                yield from self._plain(field, origin, wanted)

    def _plain(self, field: Field, origin: Origin, then: Any) -> Iterator[Undone]:
        now = self._live.get(field)
        if isinstance(now, list) and isinstance(then, list | None):
            of_chart = self._pristine if self.pristine else self._recorded
            usual = [] if origin == "unknown" else of_chart.get(field) or []
            if gone := _beyond(_beyond(now, usual), then or []):
                yield Undone(field, origin, gone, None)
            elif back := [item for item in then or [] if item in usual and not any(has(item, each) for each in now)]:
                yield Undone(field, origin, None, back)
        elif not has(then, now) and (now is not None or then) and (origin != "unknown" or then is None):
            yield Undone(field, origin, now, then)

    def _image(self, field: Field, now: str, then: str) -> Iterator[Undone]:
        """A new tag is the point of an upgrade, and a digest is kept. The chart may also move its own images."""
        origin = self._origin(field, same=_same_image)
        if repository(now) != repository(then):
            if origin := origin or self._origin_of_repository(repository(now), repository(then)):
                yield Undone(field, origin, now, then)
        elif origin and not _same_image(now, then):
            yield Undone(field, origin, now, then)

    def _origin_of_repository(self, now: str, then: str) -> Origin | None:
        given = [repository(text) for text in self.given if text]
        if any(f"{now}/".startswith(f"{text}/") and not f"{then}/".startswith(f"{text}/") for text in given):
            return "values"
        if self.pristine:
            return None
        # The defaults have the image, but no value has its registry, so a post-renderer has set that.
        defaults, host = [repository(text) for text in self.defaults if text], registry(now)
        is_known = any("/" in text and now.endswith(text[text.index("/") :]) for text in defaults)
        is_other_registry = host and not any(host in text for text in (*given, *defaults))
        return "post-renderer" if is_known and is_other_registry else "unknown"

    def _origin(self, field: Field, same: Any = is_subset) -> Origin | None:
        now, recorded, pristine = self._live.get(field), self._recorded.get(field), self._pristine.get(field)
        usually_added = bool(_USUALLY_ADDED.intersection(field))
        if recorded is None and now is not None:  # or a default, owned by whoever created the object
            return "edit" if field in self._edited or (usually_added and self._is_ours(field)) else None
        if not (has(recorded, now) if now is None and recorded is None else same(recorded, now)):
            # If nobody else wrote it, admission did, and will again.
            return "edit" if now is None or field in self._edited or self._is_ours(field) else None
        if self.pristine is None:
            return "unknown" if usually_added else None
        agree = same(pristine, recorded) and same(recorded, pristine) if pristine and recorded else pristine == recorded
        if agree or not (pristine or recorded):
            return None
        return "edit" if field in self._edited else "post-renderer"  # a rollback records the edits that it keeps

    def _is_ours(self, field: Field) -> bool:
        """An object that a run has copied has others' edits under our field manager."""
        return marks.CREATED_BY_RUN in annotations_of(self.found) or field in _owned_by(self.found, ours=True)


def edited_fields(found: Obj) -> set[Field]:
    """The fields that a field manager other than Helm and this tool owns."""
    return _owned_by(found, ours=False)


def field_path(field: Field) -> str:
    return ".".join(field).replace(".[", "[").removeprefix("spec.template.spec.")


def _owned_by(found: Obj, ours: bool) -> set[Field]:
    entries = dig(found, "metadata", "managedFields", default=[])
    chosen = [each for each in entries if (each["manager"] == marks.FIELD_MANAGER) == ours and not _installs(each)]
    return {field for each in chosen for field, _ in _leaves(owned(found, each.get("fieldsV1", {})), ())}


def _installs(entry: Obj) -> bool:
    """Whether the entry is Helm's, or that of a program that embeds Helm."""
    is_annotated = dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{marks.RELEASE_NAME}") is not None
    return entry["manager"] == "helm" or (is_annotated and entry["manager"] != marks.FIELD_MANAGER)


def _same_image(one: Any, other: Any) -> bool:
    return repository(str(one)) == repository(str(other)) and Image.parse(str(one)).tag == Image.parse(str(other)).tag


def _beyond(items: list[Any], others: list[Any]) -> list[Any]:
    return [item for item in items if not any(is_subset(other, item) for other in others)]


def _leaves(value: Any, field: Field) -> Iterator[tuple[Field, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            is_data = field[-1:] in (("data",), ("binaryData",))
            if is_data or not (key in _SYSTEM_FIELDS or str(key).startswith(_BOOKKEEPING)):
                yield from _leaves(inner, (*field, str(key)))
    elif field and (items := by_key(field[-1], value)) is not None:
        for key, item in items.items():
            named = (*field, f"[{key}]")
            yield from _leaves(item, named) if field[-1] in _WITH_FIELDS_OF_THEIR_OWN else [(named, item)]
    elif isinstance(value, list):
        if value:
            yield field, [_without_namespace(item) for item in value]
    elif value is not None:
        yield field, value


def _without_namespace(item: Any) -> Any:
    return {key: value for key, value in item.items() if key != "namespace"} if isinstance(item, dict) else item
