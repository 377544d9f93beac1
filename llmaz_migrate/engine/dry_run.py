"""A preview's writes, sent to the API server as a server-side dry run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.engine.writes import send
from llmaz_migrate.kube.errors import ApiError, Conflict
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.kinds import CRD, NAMESPACE
from llmaz_migrate.model.objects import Ref

_PATIENCE_SECONDS = 3  # otherwise an unavailable webhook would delay each object for a minute
NO_PERMISSION = "no permission to write it"
_DEPENDENT = "it depends on an earlier write"


@dataclass(frozen=True, slots=True)
class Trial:
    step: str
    change: Change
    result: Literal["accepted", "rejected", "not sent"]
    detail: str = ""


def dry_run(clusters: Clusters, steps: Sequence[StepPreview]) -> Iterator[Trial]:
    run = DryRun(clusters)
    return (run.of(step.name, change) for step in steps for change in step.changes)


@dataclass
class DryRun:
    """Dry-runs writes in order. None takes effect, so a write that depends on an earlier one cannot be tested."""

    clusters: Clusters
    may_send: Callable[[Change], bool] | None = None  # given by a user who need not be able to write
    _created: set[Ref] = field(default_factory=set)
    _deleted: set[Ref] = field(default_factory=set)
    _patched: set[Ref] = field(default_factory=set)
    _new_schemas: set[Ref] = field(default_factory=set)

    def __post_init__(self) -> None:
        home = self.clusters.home
        self.clusters = self.clusters.fork(min(home.patience, _PATIENCE_SECONDS))
        self.clusters.limit(home.deadline, home.guard)

    def of(self, step: str, change: Change, sent_by: Callable[[], None] | None = None) -> Trial:
        trial = self._tried(step, change, sent_by)
        {"create": self._created, "patch": self._patched, "delete": self._deleted}[change.verb].add(change.target)
        if change.verb == "patch" and change.target.kind == CRD and "versions" in (change.after or {}).get("spec", {}):
            self._new_schemas.add(change.target)
        return trial

    def again(self, step: str, change: Change) -> Trial:
        """Dry-runs the recreation of an object that an earlier write deletes."""

        def create() -> None:
            with suppress(Conflict):  # the API server checks for AlreadyExists last
                send(self.clusters, change, dry_run=True)

        self._deleted.discard(change.target)
        return self.of(step, change, create)

    def judged(self, step: str, change: Change, refusal: str) -> Trial:
        """The result of a rejected write: "not sent" if an earlier write may remove the cause."""
        if self.may_send and "attempting to grant RBAC permissions" in refusal:
            return Trial(step, change, "not sent", NO_PERMISSION)
        if "does not support dry run" in refusal:
            return Trial(step, change, "not sent", "an admission webhook does not support dry runs")
        if ("not found" in refusal or "was found" in refusal) and any(ref.name in refusal for ref in self._created):
            return Trial(step, change, "not sent", _DEPENDENT)
        kind = change.target.kind
        plural = self.clusters.home.resource(kind).plural if self._new_schemas else ""
        if CRD.ref(f"{plural}.{kind.group}") in self._new_schemas:
            return Trial(step, change, "not sent", "its CRD is not upgraded yet")
        return Trial(step, change, "rejected", refusal)

    def _tried(self, step: str, change: Change, sent_by: Callable[[], None] | None) -> Trial:
        target = change.target
        if NAMESPACE.ref(target.namespace, cluster=target.cluster) in self._created:
            return Trial(step, change, "not sent", f"the namespace {target.namespace} does not exist yet")
        if target in self._deleted or (target in self._created and change.verb != "create"):
            return Trial(step, change, "not sent", _DEPENDENT)
        if not self.clusters[target.cluster].serves(target.kind):
            return Trial(step, change, "not sent", "the cluster does not serve that kind yet")
        if self.may_send and not self.may_send(change):
            return Trial(step, change, "not sent", NO_PERMISSION)
        try:
            if sent_by:
                sent_by()
            else:  # without the resourceVersion: a Lease has been renewed since it was read
                send(self.clusters, replace(change, resource_version=""), dry_run=True)
        except ApiError as refusal:
            fields = {each.get("field", "").partition("[")[0] for each in refusal.causes}
            if fields == {"status.storedVersions"} and target in self._patched:
                return Trial(step, change, "not sent", _DEPENDENT)
            return self.judged(step, change, refusal.message)
        return Trial(step, change, "accepted")
