"""A preview's writes, sent to the API server as a server-side dry run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from llmaz_migrate.engine.clusters import Clusters
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.engine.writes import send
from llmaz_migrate.kube.errors import ApiError, Conflict
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.kinds import CRD, NAMESPACE
from llmaz_migrate.model.objects import Ref

_PATIENCE_SECONDS = 3  # a webhook that is down would otherwise be waited for anew with each object
_BUILDS_ON = "it builds on an earlier write"


@dataclass(frozen=True, slots=True)
class Trial:
    step: str
    change: Change
    result: Literal["accepted", "rejected", "not sent"]
    detail: str = ""


def dry_run(clusters: Clusters, steps: Sequence[StepPreview]) -> Iterator[Trial]:
    with DryRun(clusters) as run:
        yield from (run.of(step.name, change) for step in steps for change in step.changes)


@dataclass
class DryRun:
    """Writes in their order. None takes effect, so one that depends on an earlier one cannot be judged."""

    clusters: Clusters
    _made: set[Ref] = field(default_factory=set)
    _removed: set[Ref] = field(default_factory=set)
    _patched: set[Ref] = field(default_factory=set)
    _new_schemas: set[Ref] = field(default_factory=set)

    def __enter__(self) -> Self:
        home = self.clusters.home
        self._patience, home.patience = home.patience, min(home.patience, _PATIENCE_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        self.clusters.home.patience = self._patience

    def of(self, step: str, change: Change, sent_by: Callable[[], None] | None = None) -> Trial:
        trial = self._tried(step, change, sent_by)
        {"create": self._made, "patch": self._patched, "delete": self._removed}[change.verb].add(change.target)
        if change.verb == "patch" and change.target.kind == CRD and "versions" in (change.after or {}).get("spec", {}):
            self._new_schemas.add(change.target)
        return trial

    def again(self, step: str, change: Change) -> Trial:
        """A creation in place of an object that an earlier write deletes."""

        def create() -> None:
            with suppress(Conflict):  # that it exists is the last thing that the server looks at
                send(self.clusters, change, dry_run=True)

        self._removed.discard(change.target)
        return self.of(step, change, create)

    def judged(self, step: str, change: Change, refusal: str) -> Trial:
        """A refusal counts unless an earlier write may remove its cause."""
        if "does not support dry run" in refusal:
            return Trial(step, change, "not sent", "a webhook on the way takes no dry run")
        if ("not found" in refusal or "was found" in refusal) and any(ref.name in refusal for ref in self._made):
            return Trial(step, change, "not sent", _BUILDS_ON)
        kind = change.target.kind
        plural = self.clusters.home.resource(kind).plural if self._new_schemas else ""
        if CRD.ref(f"{plural}.{kind.group}") in self._new_schemas:
            return Trial(step, change, "not sent", "its CRD is still to be upgraded")
        return Trial(step, change, "rejected", refusal)

    def _tried(self, step: str, change: Change, sent_by: Callable[[], None] | None) -> Trial:
        target = change.target
        if NAMESPACE.ref(target.namespace, cluster=target.cluster) in self._made:
            return Trial(step, change, "not sent", f"the namespace {target.namespace} does not exist yet")
        if target in self._removed or (target in self._made and change.verb != "create"):
            return Trial(step, change, "not sent", _BUILDS_ON)
        if not self.clusters[target.cluster].serves(target.kind):
            return Trial(step, change, "not sent", "the cluster does not serve that kind yet")
        try:
            if sent_by:
                sent_by()
            else:  # without its version: a Lease has been renewed since it was read
                send(self.clusters, replace(change, resource_version=""), dry_run=True)
        except ApiError as refusal:
            fields = {each.get("field", "").partition("[")[0] for each in refusal.causes}
            if fields == {"status.storedVersions"} and target in self._patched:
                return Trial(step, change, "not sent", _BUILDS_ON)
            return self.judged(step, change, refusal.message)
        return Trial(step, change, "accepted")
