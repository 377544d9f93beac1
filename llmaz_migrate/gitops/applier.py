"""What was applied before, read back from the live objects."""

import base64
import json
from contextlib import suppress

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig
from llmaz_migrate.model.patches import merged, owned


def applier_of(obj: Obj) -> tuple[str, bool]:
    """The object's field manager, and whether it uses server-side apply. If nothing shows that, assume kubectl."""
    entries = [each for each in dig(obj, "metadata", "managedFields", default=[]) if not each.get("subresource")]
    applying = sorted((each for each in entries if each["operation"] == "Apply"), key=lambda each: -len(str(each)))
    if applying:
        return applying[0]["manager"], True
    field = ("fieldsV1", "f:metadata", "f:annotations", f"f:{marks.LAST_APPLIED}")
    if marks.LAST_APPLIED in annotations_of(obj):
        managers = (each["manager"] for each in entries if dig(each, *field) == {})
        return next(managers, "kubectl-client-side-apply"), False
    return "kubectl", True


def last_applied(obj: Obj) -> Obj | None:
    with suppress(KeyError, ValueError):
        if isinstance(parsed := json.loads(annotations_of(obj)[marks.LAST_APPLIED]), dict):
            return parsed
    return None


def recorded_in(obj: Obj, manager: str) -> Obj | None:
    """The last applied configuration, from managedFields or the annotation. None if neither has it."""
    entries = dig(obj, "metadata", "managedFields", default=[])
    own = next((each for each in entries if (each["manager"], each["operation"]) == (manager, "Apply")), None)
    return owned(_with_string_data(obj), own["fieldsV1"] or {".": {}}) if own else last_applied(obj)


def _with_string_data(obj: Obj) -> Obj:
    """managedFields name a Secret's stringData, which the server stores as data."""
    if obj["kind"] != kinds.SECRET.name:
        return obj
    data = dig(obj, "data", default={})
    return obj | {"stringData": {key: base64.b64decode(each).decode(errors="replace") for key, each in data.items()}}


def as_declared(obj: Obj, manager: str) -> Obj:
    """The last applied configuration, or the whole object if that is unknown."""
    ref, recorded = Ref.of(obj), recorded_in(obj, manager)
    stub = ref.kind.new(ref.name, ref.namespace, status=None)
    return dict(merged(declared(obj) if recorded is None else recorded, stub))


def images_in(deployment: Obj) -> list[str]:
    """The containers' images, without the digests that a run may have added."""
    containers = dig(deployment, "spec", "template", "spec", "containers", default=[])
    return [str(each["image"]).partition("@")[0] for each in containers if each.get("image")]
