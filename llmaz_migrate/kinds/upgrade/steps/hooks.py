"""A chart's upgrade hooks: creating what they need before Helm runs, and watching them while it does."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from llmaz_migrate.errors import MigrateError, StepFailed
from llmaz_migrate.handover.gates.objects import Gone
from llmaz_migrate.handover.gates.pods import last_warning, log_tail, why_stuck
from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.hooks import hook_in, is_deleted_on_success, pod_template
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Actions, Change, Task, Verdict, amend, create, delete, failed, waiting
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, is_terminating, name_of
from llmaz_migrate.model.patches import merged, patch_between
from llmaz_migrate.model.pods import container_statuses
from llmaz_migrate.release import immutable
from llmaz_migrate.release.manifest import in_namespace

_LOOK_EVERY_SECONDS = 1
# Longer than a controller takes to see a new ServiceAccount, and much shorter than Helm's 5 minutes.
_HOPELESS_AFTER_SECONDS = 30


def create_prerequisites(live: Live, bodies: Sequence[Obj], run_id: str) -> Iterator[Change]:
    for body in bodies:
        if not live.get(Ref.of(body)):
            signed = merged(body, {"metadata": {"annotations": {marks.CREATED_BY_RUN: run_id}}})
            yield create(signed, "an upgrade hook needs it, and Helm would not create it in time")


def delete_prerequisites(live: Live, bodies: Sequence[Obj], run_id: str, forward: bool) -> Iterator[Change]:
    """After an upgrade, deletes only what an install would have: the next upgrade's hooks need the rest."""
    for body in reversed(bodies):
        is_deleted = is_deleted_on_success(body) if forward else body["kind"] != kinds.NAMESPACE.name
        found = live.get(Ref.of(body)) if is_deleted else None
        if found and annotations_of(found).get(marks.CREATED_BY_RUN) == run_id and not is_terminating(found):
            yield delete(found, "it was created for a hook")


def restore(live: Live, bodies: Sequence[Obj]) -> Actions:
    """`helm rollback` does not restore hook objects, but the manifest may depend on one, as a caBundle on a Secret."""
    why = "as it was before a hook of the upgrade replaced it"
    for body in (each for each in bodies if live.serves(Ref.of(each).kind)):
        found = live.get(Ref.of(body))
        if found and declared(found) != body and _must_be_recreated(found, body):
            yield delete(found, "it cannot be restored in place")
            yield Gone(Ref.of(body))
            found = None
        yield from amend(found, patch_between(declared(found), body), why) if found else [create(body, why)]


def _must_be_recreated(found: Obj, body: Obj) -> bool:
    return bool(found.get("immutable") or found.get("type") != body.get("type") or immutable.changed(found, body))


def of_rollback(live: Live, record: Record, namespace: str) -> Iterator[Ref]:
    """The Jobs and Pods that Helm starts as rollback hooks."""
    documents = (each for stored in record.release.get("hooks") or () for each in manifest.parse(stored["manifest"]))
    for hook in filter(None, map(hook_in, documents)):
        if hook.on_rollback and pod_template(hook.obj):
            yield Ref.of(in_namespace(live, hook.obj, namespace))


def cancel(live: Live, hooks: Iterable[Ref]) -> Iterator[Change]:
    """Deletes running hooks. A finished one stays, for its log."""
    for found in filter(None, map(live.get, hooks)):
        if not (_has_finished(found) or is_terminating(found)):
            yield delete(found, "this hook is for the other direction, and could otherwise still run")


@dataclass(frozen=True)
class Watched(Task):
    """Stops Helm when a hook cannot start, and says why a hook failed. Helm itself only reports a timeout."""

    helm: Task
    live: Live
    hooks: Sequence[Ref]

    @property
    def why(self) -> str:
        return self.helm.why

    def run(self, pulse: Callable[[], None]) -> None:
        previous = {dig(self.live.get(ref), "metadata", "uid") for ref in self.hooks}
        watch = _Watch(self.live, self.hooks, previous)

        def pulse_and_look() -> None:
            pulse()
            if time.monotonic() >= watch.looked + _LOOK_EVERY_SECONDS:
                watch.look()
            if any(watch.looked - since >= _HOPELESS_AFTER_SECONDS for since in watch.stuck_since.values()):
                raise StepFailed("helm upgrade failed: a hook cannot start.")

        try:
            self.helm.run(pulse_and_look)
        except StepFailed as failure:
            watch.look()
            causes = [f"The hook {ref}: {trouble}" for ref, trouble in watch.troubles.items() if trouble]
            raise StepFailed("\n".join([failure.cause, *causes]), failure.remedy) from None


@dataclass
class _Watch:
    live: Live
    hooks: Sequence[Ref]
    previous: set[str]  # the UIDs of the hooks that a previous Helm operation left
    looked: float = 0
    troubles: dict[Ref, str] = field(default_factory=dict)  # remembered, since Helm may delete a failed hook
    stuck_since: dict[Ref, float] = field(default_factory=dict)

    def look(self) -> None:
        self.looked, before, self.stuck_since = time.monotonic(), self.stuck_since, {}
        with suppress(MigrateError):  # a failed read is no reason to stop Helm
            for hook in filter(None, map(self.live.get, self.hooks)):
                if hook["metadata"]["uid"] in self.previous:
                    continue
                ref, verdict = Ref.of(hook), _progress(self.live, hook)
                if verdict.detail or verdict.state == "done":
                    self.troubles[ref] = verdict.detail
                if verdict.state == "failed":
                    self.stuck_since[ref] = before.get(ref, self.looked)


def _has_finished(hook: Obj) -> bool:
    conditions = {each["type"] for each in dig(hook, "status", "conditions", default=[]) if each["status"] == "True"}
    return bool(conditions & {"Complete", "Failed"}) or dig(hook, "status", "phase") in ("Succeeded", "Failed")


def _progress(live: Live, hook: Obj) -> Verdict:
    """The state of a Job or a Pod. "failed" means that it cannot start, and "waiting" has the errors so far."""
    ref, uid = Ref.of(hook), hook["metadata"]["uid"]
    if dig(hook, "status", "succeeded") or dig(hook, "status", "phase") == "Succeeded":
        return DONE
    of_job = live.find(kinds.POD, ref.namespace, labels=f"controller-uid={uid}") if ref.kind != kinds.POD else [hook]
    if not (pods := list(of_job)):
        refusal = last_warning(live, hook)
        return failed(f"it has no pod ({refusal})") if "FailedCreate" in refusal else waiting(refusal)
    pod = max(pods, key=lambda each: each["metadata"]["creationTimestamp"])
    if dig(pod, "status", "phase") == "Succeeded":  # its Job is about to report that
        return DONE
    for status in container_statuses(pod):
        ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
        if code := dig(ended, "exitCode"):
            log = f"kubectl --namespace {ref.namespace} logs {name_of(pod)} --container {status['name']}"
            why = log_tail(live, pod) or f"see: {log}"
            return waiting(f"its pod {name_of(pod)} exited with code {code} ({ended.get('reason')}); {why}")
    if stuck := why_stuck(live, pod):
        return failed(stuck)
    return waiting(last_warning(live, pod) or f"its pod {name_of(pod)} is still {dig(pod, 'status', 'phase')}")
