"""Whether Helm's record can take our revision."""

from datetime import datetime, timedelta

from llmaz_migrate.helm import records, storage
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref


def other_driver(obj: Obj) -> Findings:
    """For an object of a release of which no record was found."""
    if (cause := storage.unreadable()) and (owner := records.owner_of(obj)):
        yield warning(
            "helm-no-record",
            f"{Ref.of(obj)} is marked as part of the release {owner[0]}, of which no record was found: {cause} "
            "No revision is added, so Helm does not learn of this run.",
            "Make the same change in the release's chart or values before the next `helm upgrade`.",
        )


def history(live: Live, name: str, namespace: str) -> Findings:
    revisions = records.history(live, name, namespace)
    latest, deployed = revisions[-1], records.deployed(revisions)
    what = f"Revision {latest.number} of the release {name}"
    helm = f"{storage.prefix(storage.driver_of(latest.ref.kind))}helm"
    look = f"{helm} history {name} --namespace {namespace}"
    way_back = f"{helm} rollback {name} {deployed.number} --namespace {namespace}" if deployed else look
    if latest.pending:
        age = timedelta(seconds=max(int((live.now() - datetime.fromisoformat(latest.created)).total_seconds()), 0))
        yield error(
            "helm-pending",
            f"{what} has been {latest.status} for {age} (since {latest.created}).",
            f"Wait for Helm to finish. If it died: {way_back}",
        )
    elif not deployed:
        yield error(
            "helm-not-deployed",
            f"{what} is {latest.status}, and none is deployed, so no record says what runs.",
            f"Upgrade or roll back the release until a revision is deployed. See: {look}",
        )
    elif latest != deployed:
        yield warning(
            "helm-failed",
            f"{what} is {latest.status}. Ours builds on revision {deployed.number}, which is deployed.",
            f"If the later one changed some objects, first make them agree: {way_back}",
        )
