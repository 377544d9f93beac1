"""A model operator that keeps a StatefulSet for each Herd. Its tag `restarts` gives every pod a new annotation.

--quiet=true   it logs no error
--fill=true    it writes a field into the spec of each Herd
--report=true  it writes the condition Ready of each Herd
--unready=A,B  that condition is False for these Herds
--remove=HOW   it tries to `delete` or `evict` the first pod of each Herd
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import replace

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.sandbox.lws.election import Election, Term, Timings, record_term
from llmaz_migrate.sandbox.node.container import flag

HERD = Kind("shop.example.com/v1", "Herd")


def run(container):
    lease = kinds.LEASE.ref("herder", container.namespace)
    election = Election(container.client, lease, container.name, Timings.of(container.spec), container.stopping)
    if election.acquire():
        term = Term(container.namespace, election.identity, time.monotonic())
        record_term(container.host.folder, term)
        threading.Thread(target=election.renew_until_lost, daemon=True).start()
        while not container.stopping.wait(0.3) and election.leads():
            with suppress(MigrateError):
                for herd in container.client.list(HERD):
                    _reconcile(container, herd)
        record_term(container.host.folder, replace(term, ended=time.monotonic()))
    return 0


def _reconcile(container, herd):
    ref, client = Ref.of(herd), container.client
    marks = {"herded-by": "new" if container.spec["image"].endswith(":restarts") else "old"}
    pod = {"terminationGracePeriodSeconds": 1, "containers": [{"name": "main", "image": herd["spec"]["image"]}]}
    template = {"metadata": {"labels": {"herd": ref.name}, "annotations": marks}, "spec": pod}
    spec = {"replicas": herd["spec"]["replicas"], "selector": {"matchLabels": {"herd": ref.name}}, "template": template}
    owner = {"apiVersion": HERD.api_version, "kind": HERD.name, "name": ref.name, "uid": herd["metadata"]["uid"]}
    wanted = kinds.STATEFUL_SET.new(ref.name, ref.namespace, metadata={"ownerReferences": [owner]}, spec=spec)
    try:
        if flag(container.spec, "fill", "") and "breed" not in herd["spec"]:
            path = client.path(HERD, ref.namespace, ref.name)
            client.request("PUT", path, merged(herd, {"spec": {"breed": "any"}}), query={"fieldManager": "herder"})
        if flag(container.spec, "report", ""):
            _report(container, ref)
        if how := flag(container.spec, "remove", ""):
            _remove(client, kinds.POD.ref(f"{ref.name}-0", ref.namespace), how)
        if not (found := client.get(Ref.of(wanted))):
            client.request(
                "POST", client.path(kinds.STATEFUL_SET, ref.namespace), wanted, query={"fieldManager": "herder"}
            )
        elif not is_subset(spec, found["spec"]):
            client.patch(Ref.of(wanted), {"spec": spec})
    except MigrateError as error:
        if not flag(container.spec, "quiet", ""):
            container.log.append(json.dumps({"level": "error", "error": error.cause}))


def _report(container, herd):
    is_ready = herd.name not in flag(container.spec, "unready", "").split(",")
    status = {"conditions": [{"type": "Ready", "status": str(is_ready), "reason": "Herded" if is_ready else "Lost"}]}
    container.client.patch(herd, {"status": status}, subresource="status", manager="herder")


def _remove(client, pod, how):
    if how == "evict":
        eviction = Kind("policy/v1", "Eviction").new(pod.name, pod.namespace)
        client.request("POST", f"{client.path(kinds.POD, pod.namespace, pod.name)}/eviction", eviction)
    else:
        client.delete(pod)
