"""The leader's work: a headless Service and the pods of each LeaderWorkerSet. The real lws uses StatefulSets."""

from collections.abc import Iterator

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.model.kinds import POD, SERVICE
from llmaz_migrate.model.objects import (
    Obj,
    Ref,
    annotations_of,
    dig,
    is_terminating,
    labels_of,
    name_of,
    owner_reference_of,
)
from llmaz_migrate.sandbox import lws


def reconcile(client: Client) -> None:
    listed = client.list(lws.LEADER_WORKER_SET, labels=f"!{lws.IDLE_LABEL}")
    sets = [each for each in listed if not is_terminating(each)]
    wanted = {Ref.of(obj): obj for each in sets for obj in _parts(each)}
    owners = {each["metadata"]["uid"] for each in sets}
    parts = (client.list(kind, labels=lws.NAME_LABEL, metadata_only=True) for kind in (SERVICE, POD))
    present = {Ref.of(obj): obj for of_a_kind in parts for obj in of_a_kind}
    failure = None
    for ref in sorted(wanted.keys() ^ present.keys(), reverse=True):
        try:
            if ref in wanted:
                client.create(wanted[ref], retry=False)
            elif dig(owner_reference_of(present[ref]), "uid") in owners and not is_terminating(present[ref]):
                client.delete(ref)
        except MigrateError as error:  # one bad workload must not hold up the rest
            failure = error
    if failure:
        raise failure


def _parts(owner: Obj) -> Iterator[Obj]:
    name, namespace = name_of(owner), owner["metadata"]["namespace"]
    mark = {lws.NAME_LABEL: name}
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "controller": True}
    owned = {"labels": mark, "ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}
    yield SERVICE.new(name, namespace, metadata=owned, spec={"clusterIP": "None", "selector": mark})

    templates = dig(owner, "spec", "leaderWorkerTemplate", default={})
    size = templates.get("size", 1)
    for group in range(dig(owner, "spec", "replicas", default=1)):
        for worker in range(size):
            template = (not worker and templates.get("leaderTemplate")) or templates.get("workerTemplate", {})
            metadata = owned | {
                "labels": labels_of(template) | mark,
                "annotations": annotations_of(template) | {lws.SIZE_ANNOTATION: str(size)},
            }
            pod = f"{name}-{group}-{worker}" if worker else f"{name}-{group}"
            yield POD.new(pod, namespace, metadata=metadata, spec=template.get("spec", {}))
