"""Whether the journal and the lock can be written."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from llmaz_migrate.engine import lock
from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.dry_run import DryRun, Trial
from llmaz_migrate.engine.journal import Journal, require_room
from llmaz_migrate.errors import Refused
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import Conflict
from llmaz_migrate.model.actions import amend, create, update
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import LEASE, NAMESPACE
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.run import Run

_STEP = "journal"


def remedy(namespace: str) -> str:
    return (
        f"The journal and the lock are kept in the namespace {namespace}. Create it yourself so that the cluster's "
        "policies admit them, or name another with --state-namespace."
    )


def trials(clusters: Clusters, journal: Journal, run: Run) -> Iterator[Trial]:
    """A dry run of what a run writes before its first step."""
    home, secret = clusters.home, journal.new_secret(run)
    stored, lease = home.get(journal.ref(run)), home.get(LEASE.ref(lock.NAME, journal.namespace))
    taken, tried = lock.Lock(home, journal.namespace, 1).taken(lease), []
    dry = DryRun(clusters)
    if not home.get(NAMESPACE.ref(journal.namespace)):
        tried.append(dry.of(_STEP, create(journal.new_namespace(), "for the journal and the lock")))
    if lease:  # an update, as the lock sends: a run needs no permission to patch a Lease
        put = partial(_put, dry.clusters.home, taken)
        tried += (dry.of(_STEP, change, put) for change in update(lease, taken, "the lock"))
    else:
        tried.append(dry.of(_STEP, create(taken, "the lock")))
    changes = amend(stored, {"data": secret["data"]}, "the journal") if stored else [create(secret, "the journal")]
    tried += (dry.of(_STEP, change) for change in changes)
    for trial in tried:
        advised = f"{trial.detail.rstrip('.')}. {remedy(journal.namespace)}"
        yield replace(trial, detail=advised) if trial.result == "rejected" else trial


def _put(client: Client, obj: Obj) -> None:
    with suppress(Conflict):  # a holder has renewed it meanwhile
        client.replace(obj, dry_run=True)


def check(run: Run, snapshot: Frozen, namespace: str, at_risk: tuple[str, ...]) -> Findings:
    if namespace in at_risk:
        yield error(
            "state-namespace",
            f"The journal would be kept in {namespace}, which the run, its rollback or Helm may delete.",
            "Choose a namespace of its own with --state-namespace.",
        )
    try:
        require_room(run.model_copy(update={"snapshot": snapshot.model_dump(mode="json")}))
    except Refused as refusal:
        yield error("journal-too-large", refusal.cause, refusal.remedy)
