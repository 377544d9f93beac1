"""Whether a run may add a revision to a release, given what others have done to it with Helm."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.records import ReleaseRef, Revision
from llmaz_migrate.helm.revisions import foreign_revisions
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig

_DEAD_AFTER = timedelta(hours=1)


def other_driver(obj: Obj) -> Findings:
    """Warns if HELM_DRIVER may be why no record was found of the release that `obj` belongs to."""
    if (cause := storage.unreadable()) and (owner := records.owner_of(obj)):
        yield warning(
            "helm-no-record",
            f"{Ref.of(obj)} is annotated as part of the release {owner[0]}, but no release Secret was found: {cause} "
            "No revision is added, so Helm does not learn of this run.",
            "Make the same change in the release's chart or values before the next `helm upgrade`.",
        )


def history(live: Live, release: ReleaseRef) -> Findings:
    """Checks the release's history, for a plan that edits the deployed revision without running Helm."""
    name, revisions = release.name, records.find_history(live, release.name, release.namespace)
    latest, deployed = revisions[-1], records.deployed(revisions)
    what = f"Revision {latest.number} of the release {name}"
    upgrade = f"llmaz-migrate upgrade CHART --release {name} -n {release.namespace}"
    if latest.pending:
        yield _pending(live, latest, name, f"If Helm was killed, first upgrade to the installed chart: {upgrade}")
    elif not deployed:
        yield error(
            "helm-not-deployed",
            f"{what} is {latest.status}, and no revision is deployed.",
            f"First upgrade to the installed chart: {upgrade}",
        )
    elif latest != deployed:
        yield warning(
            "helm-failed",
            f"{what} is {latest.status}. The new revision is based on revision {deployed.number}, which is deployed.",
            f"If revision {latest.number} changed any object, first upgrade to the installed chart: {upgrade}",
        )


def alive(live: Live, release: ReleaseRef) -> Findings:
    """Refuses while Helm may be running. Only its age shows that a pending revision is dead; an uninstall has none."""
    latest = records.history(live, release)[-1]
    if latest.is_interrupted_install:
        return
    if latest.pending and (_age(live, latest) < _DEAD_AFTER or latest.status == "uninstalling"):
        yield _pending(live, latest, release.name, "If Helm was killed, add --skip-check helm-pending")


def _pending(live: Live, revision: Revision, name: str, if_dead: str) -> Finding:
    what = f"Revision {revision.number} of the release {name}"
    cause = f"{what} has been {revision.status} for {_age(live, revision)}."
    if revision.status == "uninstalling":
        cause = f"{what} is being uninstalled."
    return error("helm-pending", cause, f"Wait for Helm to finish. {if_dead}")


def _age(live: Live, revision: Revision) -> timedelta:
    began = dig(records.read(live, revision)[1].release, "info", "last_deployed") or revision.created
    return timedelta(seconds=max(int((live.now() - datetime.fromisoformat(began)).total_seconds()), 0))


@dataclass(frozen=True)
class HelmIdle(Gate):
    release: ReleaseRef

    @property
    def reason(self) -> str:
        return f"Helm is not working on the release {self.release.name}"

    def check(self, live: Live, waited: float) -> Verdict:
        for revision in records.history(live, self.release)[-1:]:
            if revision.pending:
                return waiting(f"revision {revision.number} is {revision.status}")
        return DONE


@dataclass(frozen=True)
class HelmUntouched(Gate):
    release: ReleaseRef
    run_id: str

    @property
    def reason(self) -> str:
        return f"the Helm release {self.release.name} is as it was"

    def check(self, live: Live, waited: float) -> Verdict:
        if foreign := foreign_revisions(live, self.release, self.run_id):
            return failed(f"somebody else ran Helm: revision {foreign[-1].number} appeared during the run")
        return DONE
