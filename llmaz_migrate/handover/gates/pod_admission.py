"""Whether a namespace admits a Deployment's pods. The Deployment itself is accepted either way."""

from collections.abc import Iterator
from dataclasses import dataclass

from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed, waiting
from llmaz_migrate.model.live import Answer, Live, Permission
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.operators.quotas import RESOURCE_QUOTA, pod_usage, quota_overruns, try_pod

TRANSIENT_ERRORS = ("status unknown for quota", "error looking up service account")
# Quotas, LimitRanges, Pod Security and PriorityClasses. Other policies may admit the user and refuse the ReplicaSet.
_REFUSALS_OF_ANY_USER = ("quota", "usage per", "violates PodSecurity", "no PriorityClass")


def is_undecided(answer: Answer) -> bool:
    """A new namespace's controllers have not caught up, or the server did not respond."""
    return answer.status in (0, 429) or any(sign in answer.message for sign in TRANSIENT_ERRORS)


def is_lifted(live: Live, workload: Obj, refusal: str) -> bool:
    """Whether the cause of a ReplicaFailure is gone. The condition stays while the ReplicaSet controller backs off."""
    return any(sign in refusal for sign in _REFUSALS_OF_ANY_USER) and try_pod(live, workload).ok


@dataclass(frozen=True)
class PodsAdmitted(Gate):
    """For a namespace that did not exist when the checks ran: a policy may cover every new one."""

    deployment: Obj

    @property
    def reason(self) -> str:
        return f"the namespace {Ref.of(self.deployment).namespace} admits the new pods"

    def needs(self, live: Live) -> Iterator[Permission]:
        namespace = Ref.of(self.deployment).namespace
        yield Permission("create", "", "pods", namespace)
        yield Permission("get", "", "serviceaccounts", namespace)
        yield Permission("list", "", "resourcequotas", namespace)

    def check(self, live: Live, waited: float) -> Verdict:
        answer = try_pod(live, self.deployment)
        if not answer.ok:
            return (waiting if is_undecided(answer) or answer.status >= 500 else failed)(answer.message)
        quotas = live.find(RESOURCE_QUOTA, Ref.of(self.deployment).namespace)
        usage = pod_usage(answer.body, self.deployment["spec"]["replicas"])
        over = [overrun for quota in quotas for overrun in quota_overruns(quota, answer.body, usage)]
        return failed("; ".join(over)) if over else DONE
