"""An object as a person would declare it, without what the server adds."""

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, annotations_of, dig
from llmaz_migrate.model.patches import merged

_SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink")
_REVISION = "deployment.kubernetes.io/revision"


def declared(obj: Obj) -> Obj:
    annotations = {key: value for key, value in annotations_of(obj).items() if key != _REVISION}
    body: Obj = merged(obj, {"status": None, "metadata": dict.fromkeys((*_SERVER_SET, "annotations"))})
    if annotations:
        body["metadata"]["annotations"] = annotations
    if obj["kind"] == kinds.SERVICE.name and dig(obj, "spec", "clusterIP") != "None":
        body = merged(body, {"spec": {"clusterIP": None, "clusterIPs": None}})
    return body


def content(obj: Obj) -> Obj:
    """What the object says, apart from its metadata."""
    return {key: value for key, value in declared(obj).items() if key != "metadata"}


def remade(body: Obj) -> Obj:
    """A declared object that can be created again. A Job's selector holds the UID of the one that is gone."""
    if body["kind"] != kinds.JOB.name or dig(body, "spec", "manualSelector"):
        return body
    labels = {"metadata": {"labels": dict.fromkeys(("controller-uid", "batch.kubernetes.io/controller-uid"))}}
    return dict(merged(body, labels | {"spec": {"selector": None, "template": labels}}))
