"""The requests that a user of lws makes."""

import re
from contextlib import suppress

from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import ApiError, NotFound
from llmaz_migrate.model.kinds import POD
from llmaz_migrate.model.objects import Obj, dig, is_terminating
from llmaz_migrate.sandbox import lws

UNCHECKED = "admitted without the webhook"


def workload(name: str, size: int = 1) -> Obj:
    pod = {"terminationGracePeriodSeconds": 1, "containers": [{"name": "main", "image": "example.com/model:1"}]}
    spec = {"replicas": 1, "leaderWorkerTemplate": {"size": size, "workerTemplate": {"spec": pod}}}
    return lws.LEADER_WORKER_SET.new(name, "default", spec=spec)


def failure_of_request(client: Client) -> str:
    """Why a dry-run LeaderWorkerSet was refused, or admitted without the webhook. Empty if it was neither."""
    try:
        reply = client.create(workload("witness"), dry_run=True, retry=False)
    except ApiError as error:
        return re.sub(r"[\d.]+:\d+", "ADDRESS", error.message)
    return "" if dig(reply, "spec", "rolloutStrategy", "rollingUpdateConfiguration") else UNCHECKED


def answers(client: Client, namespace: str, pod: str) -> bool:
    path = f"{client.path(POD, namespace)}/https:{pod}:9443/proxy/validate--v1-pod"
    try:
        return "response" in client.request("POST", path, {}, retry=False)
    except ApiError:
        return False


def workload_uids(client: Client) -> set[str]:
    """The UIDs of every LeaderWorkerSet and its pods."""
    found = list(client.list(POD, labels=lws.NAME_LABEL, metadata_only=True))
    with suppress(NotFound):  # the CRD is gone, and its objects with it
        found += client.list(lws.LEADER_WORKER_SET, metadata_only=True)
    return {obj["metadata"]["uid"] for obj in found if not is_terminating(obj)}
