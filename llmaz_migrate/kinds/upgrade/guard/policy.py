"""What the journal keeps of a trial, and the restart guard's ValidatingAdmissionPolicy and binding."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pydantic import Field

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, create, delete
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, name_of
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.pods import account_of, containers_of
from llmaz_migrate.model.workloads import ROLLING

LABEL = f"{marks.PREFIX}/restart-guard"
KINDS = (kinds.ADMISSION_POLICY, kinds.POLICY_BINDING)
WORKLOADS = [f"{kind.name.lower()}s" for kind in ROLLING]
# lws deletes a group's healthy leader when a worker fails, and does not retry once that worker has been replaced.
LWS_GROUP_SIZE = "leaderworkerset.sigs.k8s.io/size"
_COUNTED = f"{marks.PREFIX}/denied-before"
_MESSAGE = "holds the restart of"
_SAME_PODS = (
    "object.spec.template == oldObject.spec.template || (has(oldObject.spec.replicas) && oldObject.spec.replicas == 0)"
)
# An eviction has no oldObject, so only the trial can judge its pod. Kueue sets TerminationTarget when it preempts.
_SERVING_POD = f"""request.operation == 'CREATE' || (
    oldObject.spec.restartPolicy == 'Always'
    && has(oldObject.metadata.ownerReferences) && !has(oldObject.metadata.deletionTimestamp)
    && oldObject.metadata.?annotations[?'{LWS_GROUP_SIZE}'].orValue('1') == '1'
    && oldObject.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
    && !oldObject.status.conditions.exists(c, c.type == 'TerminationTarget' && c.status == 'True'))"""
_CALLING_POD = "request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([''])[0]"


class OwnerState(NamedTuple):
    generation: int
    digest: str  # of its spec, without `replicas`
    replicas: str
    edited: str  # it was last written no later than this, by the API server's clock


class Baseline(NamedTuple):
    healthy: int = 0
    uids: tuple[str, ...] = ()  # of the healthy objects, or of a sample of them


class Guard(Frozen):
    controllers: tuple[Ref, ...]
    """The Deployments on trial."""
    accounts: tuple[Ref, ...]
    """The ServiceAccounts that the policy denies, or none if there is no policy. The previous version's are among
    them, since it may reconcile what the new one wrote."""
    images: tuple[str, ...]
    """The images that only the new version runs."""
    allowed_by: str
    """How to run the upgrade with no guard."""
    leases: tuple[Ref, ...] = ()
    """The Leases that the previous version held."""
    owners: dict[str, OwnerState] = Field(default_factory=dict)
    """When the run began: each object that owns workloads or is in a baseline, by the start of its UID."""
    unread: tuple[str, ...] = ()
    """The kinds of owner that could not be listed."""
    pod_owners: tuple[Kind, ...] = ()
    """The release's kinds that own pods or workloads. If empty, the policy allows deletions and evictions."""
    watched: dict[str, Baseline] = Field(default_factory=dict)
    """By CRD name: the custom resources that were healthy when the run began."""
    began: str = ""

    def denies(self, options: UpgradeOptions) -> bool:
        return bool(self.accounts) and not options.allow_restarts

    def watches(self, options: UpgradeOptions) -> bool:
        return bool(self.watched) and not options.ignore_conditions

    def is_new_version(self, pod: Obj) -> bool:
        return any(each["image"] in self.images for each in containers_of(pod["spec"]))


def name_for(run_id: str) -> str:
    """The name has the run's id, so that the API server's counter for it starts at 0."""
    return f"llmaz-migrate-guard-{run_id}"


def install(live: Live, guard: Guard, run_id: str, again: bool) -> Iterator[Change]:
    """`again` if the run may have had a guard before, whose denials the API server still counts."""
    name, labels = name_for(run_id), {LABEL: run_id, marks.MANAGED_BY: marks.FIELD_MANAGER}
    metadata = {"labels": labels, "annotations": {_COUNTED: str(_count(live.metrics() or "", run_id) if again else 0)}}
    users = json.dumps([f"system:serviceaccount:{each.namespace}:{each.name}" for each in guard.accounts])
    rules = [_rule("apps", "UPDATE", WORKLOADS)]
    rollout = f"request.operation != 'UPDATE' || {_SAME_PODS}"
    validations = [_validation(name, rollout, "request.kind.kind", "request.name")]
    if guard.pod_owners:
        rules += [_rule("", "DELETE", ["pods"]), _rule("", "CREATE", ["pods/eviction"])]
        # What the previous version deletes is its ordinary work, though it has the same ServiceAccount.
        is_previous = f"{_CALLING_POD} in {json.dumps(_previous_pods(live, guard))}"
        removal = f"request.operation == 'UPDATE' || {is_previous} || !({_SERVING_POD})"
        pod = "(oldObject == null ? request.name : string(oldObject.metadata.name))"  # a deletecollection has no name
        validations.append(_validation(name, removal, "'Pod'", pod))
    real = "!(has(request.dryRun) && request.dryRun)"
    policy = {
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "on-trial", "expression": f"request.userInfo.username in {users} && {real}"}],
        "validations": validations,
    }
    for kind, spec in zip(KINDS, (policy, {"policyName": name, "validationActions": ["Deny"]}), strict=True):
        if not live.get(kind.ref(name)):
            yield create(kind.new(name, metadata=metadata, spec=spec), "the new controller may restart no workload")


def _rule(group: str, operation: str, resources: list[str]) -> Obj:
    return {"apiGroups": [group], "apiVersions": ["*"], "operations": [operation], "resources": resources}


def _validation(policy: str, allowed_if: str, kind: str, name: str) -> Obj:
    """The last three arguments are CEL expressions."""
    return {
        "expression": allowed_if,
        "messageExpression": f"'{policy} {_MESSAGE} ' + {kind} + ' ' + request.namespace + '/' + {name}",
        "reason": "Forbidden",  # some operators answer the default, Invalid, by deleting the StatefulSet
    }


def _previous_pods(live: Live, guard: Guard) -> list[str]:
    return [
        name_of(pod)
        for account in guard.accounts
        for pod in live.find(kinds.POD, account.namespace)
        if account_of(pod["spec"]) == account.name and not guard.is_new_version(pod)
    ]


def remove(live: Live, run_id: str, why: str) -> Iterator[Change]:
    for kind in reversed(KINDS):
        if found := live.get(kind.ref(name_for(run_id))):
            yield delete(found, why)


def denied_in(log: str, run_id: str) -> set[Ref]:
    """The workloads and pods that the policy's message names."""
    by_name = {kind.name: kind for kind in (*ROLLING, kinds.POD)}
    named = re.findall(rf"{name_for(run_id)} {_MESSAGE} ({'|'.join(by_name)}) ([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])", log)
    return {by_name[kind].ref(name, namespace) for kind, namespace, name in named}


def denials(live: Live, run_id: str) -> int | None:
    """How many requests the policy has denied, by the metrics of the API server that responds."""
    if (metrics := live.metrics()) is None:
        return None
    before = annotations_of(live.get(kinds.ADMISSION_POLICY.ref(name_for(run_id))) or {}).get(_COUNTED, 0)
    return max(0, _count(metrics, run_id) - int(before))


def _count(metrics: str, run_id: str) -> int:
    counter = rf'^apiserver_validating_admission_policy_check_total\{{(.*policy="{name_for(run_id)}".*)\}} (\S+)$'
    counts = re.findall(counter, metrics, re.MULTILINE)
    return round(sum(float(count) for labels, count in counts if 'enforcement_action="deny"' in labels))


def status_facts(live: Live, run_id: str) -> dict[str, str]:
    """The guard's line in `status`, while the guard exists."""
    with suppress(MigrateError):  # a user who may not read it has not created one
        if live.get(kinds.POLICY_BINDING.ref(name_for(run_id))):
            return {
                "Restart guard": f"UP ({name_for(run_id)}). The controller's restarts of workloads are denied until "
                "the run is finished or rolled back. Do not delete it: the new controller may then restart them."
            }
    return {}
