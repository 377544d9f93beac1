"""Pausing a run, and putting a frozen journal in the place of its own."""

import base64
import gzip
import json

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from tests.crash.harness import STATE_NAMESPACE


def pause(migrate, scenario, cluster, step):
    """Runs the scenario with the command `migrate` until `step` has finished."""
    migrate(*scenario.arguments, f"--until={step}")
    stored = stored_journal(cluster)
    assert (stored["checkpoint"], stored["finished"]) == (step, False)


def stored_journal(cluster):
    return json.loads(gzip.decompress(base64.b64decode(_secret(cluster)["data"]["run"])))


def put_in_place(frozen, cluster):
    """Only what no two clusters share comes from the paused run: its id, keys, workloads' UIDs and chart folder."""
    own = stored_journal(cluster)
    journal = json.loads(json.dumps(frozen).replace(frozen["id"], own["id"]))
    of_this_cluster = list(_mappings(own["snapshot"]))
    for part in _mappings(journal["snapshot"]):
        if identified := _own_to_a_cluster(part):
            twin = next(each for each in of_this_cluster if _own_to_a_cluster(each) == identified)
            part.update({field: twin[field] for field in identified[1]})
    store_journal(cluster, journal)
    return journal


def store_journal(cluster, journal):
    packed = base64.b64encode(gzip.compress(json.dumps(journal).encode())).decode()
    cluster.client.patch(Ref.of(_secret(cluster)), {"data": {"run": packed}})


def _own_to_a_cluster(part):
    """What `part` is about, and which of its fields to fill in."""
    if part.get("kind") == kinds.SECRET.name and part.get("data"):
        return Ref.of(part), ["data"]
    if {"workload", "digest"} <= part.keys():
        return (part["workload"]["api_version"], part["workload"]["kind"]), ["count", "digest", "newest"]
    if {"reference", "values"} <= part.keys():
        return "chart", ["reference"]
    return None


def _mappings(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _mappings(inner)


def _secret(cluster):
    (secret,) = cluster.client.list(kinds.SECRET, STATE_NAMESPACE, labels="llmaz-migrate.io/journal")
    return secret
