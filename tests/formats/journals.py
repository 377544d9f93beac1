"""Frozen journals, and putting one in the place of a run's own."""

import base64
import gzip
import json
from pathlib import Path

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref, dig
from tests.crash.harness import STATE_NAMESPACE

SAMPLES = Path(__file__).with_name("samples")
_LABEL = "llmaz-migrate.io/journal"  # spelled out, since the Secret's name, label and packing are part of the format


def sample(name):
    return json.loads((SAMPLES / name / "journal.json").read_text())


def as_secret(journal, namespace=STATE_NAMESPACE):
    packed = base64.b64encode(gzip.compress(json.dumps(journal).encode())).decode()
    fields = {"metadata": {"labels": {_LABEL: "true"}}, "type": _LABEL, "data": {"run": packed}}
    return kinds.SECRET.new(f"run-{journal['id']}", namespace, **fields)


def pause(migrate, scenario, cluster, step):
    """Runs the scenario with the command `migrate` until `step` has finished."""
    migrate(*scenario.arguments, f"--until={step}")
    assert (stored_journal(cluster)["checkpoint"], stored_journal(cluster)["finished"]) == (step, False)


def stored_journal(cluster):
    (secret,) = cluster.client.list(kinds.SECRET, STATE_NAMESPACE, labels=_LABEL)
    return json.loads(gzip.decompress(base64.b64decode(secret["data"]["run"])))


def put_in_place(frozen, cluster):
    """Only what no two clusters share comes from the cluster's run: its id, keys, UIDs and chart folder."""
    own = stored_journal(cluster)
    journal = json.loads(json.dumps(frozen).replace(frozen["id"], own["id"]))
    of_this_cluster = list(_mappings(own))
    for part in _mappings(journal):
        if identified := _own_to_a_cluster(part):
            twin = next(each for each in of_this_cluster if _own_to_a_cluster(each) == identified)
            part.update({field: twin[field] for field in identified[1]})
        if dig(part, "metadata", "uid"):
            part["metadata"]["uid"] = cluster.client.get(Ref.of(part))["metadata"]["uid"]
    cluster.client.replace(as_secret(journal))  # without the other keys that today's code wrote
    return journal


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
