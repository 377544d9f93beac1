"""An object as a person would declare it, without what the server adds."""

import re

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, annotations_of, dig, name_of
from llmaz_migrate.model.patches import merged

_SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink")
_REVISION = "deployment.kubernetes.io/revision"


def declared(obj: Obj) -> Obj:
    body = without_annotation(merged(obj, {"status": None, "metadata": dict.fromkeys(_SERVER_SET)}), _REVISION)
    if obj["kind"] == kinds.SERVICE.name and dig(obj, "spec", "clusterIP") != "None":
        body = merged(body, {"spec": {"clusterIP": None, "clusterIPs": None}})
    return _without_generated(body) if obj["kind"] == kinds.SERVICE_ACCOUNT.name else body


def _without_generated(account: Obj) -> Obj:
    """Without the pull Secret that OpenShift generates, which is a credential of that ServiceAccount."""
    generated = re.compile(rf"{re.escape(name_of(account)[:47])}.*-dockercfg-[a-z0-9]{{5}}")
    pulls = [each for each in account.get("imagePullSecrets") or [] if not generated.fullmatch(each.get("name", ""))]
    bare = merged(account, {"imagePullSecrets": pulls or None})
    return without_annotation(bare, "openshift.io/internal-registry-pull-secret-ref")


def without_annotation(obj: Obj, key: str) -> Obj:
    """Also without the field `annotations`, if no other annotation is left."""
    metadata = merged(obj["metadata"], {"annotations": None})
    if others := merged(annotations_of(obj), {key: None}):
        metadata["annotations"] = others
    return obj | {"metadata": metadata}


def content(obj: Obj) -> Obj:
    """The declared fields, without the metadata."""
    return {key: value for key, value in declared(obj).items() if key != "metadata"}


def recreatable(body: Obj) -> Obj:
    """A declared object that can be recreated. A Job's selector holds the UID of the deleted Job."""
    if body["kind"] != kinds.JOB.name or dig(body, "spec", "manualSelector"):
        return body
    labels = {"metadata": {"labels": dict.fromkeys(("controller-uid", "batch.kubernetes.io/controller-uid"))}}
    return merged(body, labels | {"spec": {"selector": None, "template": labels}})
