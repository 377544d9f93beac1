"""Why a hook does not finish. Helm itself only says that its time ran out."""

from llmaz_migrate.handover.gates.pods import last_warning, log_tail, why_stuck
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Verdict, failed, waiting
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.pods import container_statuses


def has_finished(hook: Obj) -> bool:
    conditions = {each["type"] for each in dig(hook, "status", "conditions", default=[]) if each["status"] == "True"}
    return bool(conditions & {"Complete", "Failed"}) or dig(hook, "status", "phase") in ("Succeeded", "Failed")


def progress(live: Live, hook: Obj) -> Verdict:
    """Of a Job or a Pod. "failed" means that it cannot start, and "waiting" has what has gone wrong so far."""
    ref, uid = Ref.of(hook), hook["metadata"]["uid"]
    if dig(hook, "status", "succeeded") or dig(hook, "status", "phase") == "Succeeded":
        return DONE
    pods = (
        [hook] if ref.kind == kinds.POD else list(live.find(kinds.POD, ref.namespace, labels=f"controller-uid={uid}"))
    )
    if not pods:
        refusal = last_warning(live, hook)
        return failed(f"it has no pod ({refusal})") if "FailedCreate" in refusal else waiting(refusal)
    pod = max(pods, key=lambda each: each["metadata"]["creationTimestamp"])
    if dig(pod, "status", "phase") == "Succeeded":  # its Job is about to say so
        return DONE
    for status in container_statuses(pod):
        ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
        if code := dig(ended, "exitCode"):
            log = f"kubectl --namespace {ref.namespace} logs {name_of(pod)} --container {status['name']}"
            why = log_tail(live, pod) or f"see: {log}"
            return waiting(f"its pod {name_of(pod)} ended with the code {code} ({ended.get('reason')}); {why}")
    if stuck := why_stuck(live, pod):
        return failed(stuck)
    return waiting(last_warning(live, pod) or f"its pod {name_of(pod)} is still {dig(pod, 'status', 'phase')}")
