"""Puts the model of lws, its neighbour and a workload into a sandbox."""

import json
from importlib import resources
from pathlib import Path

import yaml

from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Conflict
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import DEPLOYMENT, ENDPOINT_SLICE, NAMESPACE, POD
from llmaz_migrate.model.marks import LAST_APPLIED
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, name_of
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.sandbox import lws
from llmaz_migrate.sandbox.load import answers, failure_of_request, workload
from llmaz_migrate.sandbox.wait import wait_until

_GROUP_SIZE = 2
_KUBECTL = "kubectl-client-side-apply"


RELEASE = "lws-model"
# With no flag it elects at the real pace. The real lws too is Ready before it serves.
_CHART_FLAGS = ["--model-serve-delay=2s"]


def manifest() -> list[Obj]:
    """A fresh copy, which a test may edit before `install`."""
    return [NAMESPACE.new("llmaz-system"), *objects_in("lws.yaml"), *objects_in("llmaz.yaml")]


def objects_in(name: str) -> list[Obj]:
    text = (resources.files(__package__) / "manifests" / name).read_text()
    return list(yaml.load_all(text, yaml.CSafeLoader))


def install(client: Client, objects: list[Obj]) -> None:
    """Creates the objects as `kubectl apply` would, but replaces any that exists."""
    for obj in objects:
        applied = {LAST_APPLIED: json.dumps(obj, separators=(",", ":")) + "\n"}
        metadata = obj["metadata"] | {"annotations": annotations_of(obj) | applied}
        try:
            client.create(obj | {"metadata": metadata}, manager=_KUBECTL)
        except Conflict:
            metadata["resourceVersion"] = dig(client.get(Ref.of(obj)), "metadata", "resourceVersion")
            client.replace(obj | {"metadata": metadata}, manager=_KUBECTL)


def write_chart(folder: Path, version: str) -> Path:
    chart = folder / f"{RELEASE}-{version}"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": RELEASE, "version": version}))
    objects = [obj for obj in objects_in("lws.yaml") if obj["kind"] != kinds.NAMESPACE.name]
    for deployment in (obj for obj in objects if obj["kind"] == kinds.DEPLOYMENT.name):
        container = template_of(deployment)["spec"]["containers"][0]
        container.update(image=f"example.com/model-of-lws:{version}", args=_CHART_FLAGS)
    (chart / "templates/all.yaml").write_text(yaml.safe_dump_all(objects))
    return chart


def await_serving(client: Client, namespace: str = lws.HOME) -> None:
    """Waits until every replica serves its webhooks, not only the one that the API server connects to."""

    def all_answer() -> bool:
        replicas = dig(client.get(DEPLOYMENT.ref(lws.DEPLOYMENT_NAME, namespace)), "spec", "replicas")
        slices = client.list(ENDPOINT_SLICE, namespace, labels=f"kubernetes.io/service-name={lws.SERVICE_NAME}")
        ends = [end for each in slices for end in each.get("endpoints") or []]
        ready = [end["targetRef"]["name"] for end in ends if end["conditions"]["ready"]]
        return len(ready) == len(ends) == replicas and all(answers(client, namespace, pod) for pod in ready)

    wait_until(all_answer, "every lws pod to serve")
    wait_until(lambda: not failure_of_request(client), "the webhooks to admit a request")


def start_workload(client: Client) -> None:
    created = client.create(workload("qwen2", size=_GROUP_SIZE))

    def running() -> bool:
        pods = client.list(POD, "default", labels=f"{lws.NAME_LABEL}={name_of(created)}")
        return sum(dig(pod, "status", "phase") == "Running" for pod in pods) == _GROUP_SIZE

    wait_until(running, "the workload's pods to run")
