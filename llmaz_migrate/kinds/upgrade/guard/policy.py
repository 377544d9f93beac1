"""The guard's ValidatingAdmissionPolicy and its binding."""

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
from llmaz_migrate.model.objects import Ref, annotations_of
from llmaz_migrate.model.workloads import ROLLING

LABEL = f"{marks.PREFIX}/restart-guard"
KINDS = (kinds.ADMISSION_POLICY, kinds.POLICY_BINDING)
WORKLOADS = [f"{kind.name.lower()}s" for kind in ROLLING]
_COUNTED = f"{marks.PREFIX}/denied-before"
_MESSAGE = "holds the restart of"
_SAME_PODS = (
    "object.spec.template == oldObject.spec.template || (has(oldObject.spec.replicas) && oldObject.spec.replicas == 0)"
)


class OwnerState(NamedTuple):
    generation: int
    digest: str  # of its spec, without `replicas`
    replicas: str
    edited: str  # when it was last written, by the API server's clock


class Guard(Frozen):
    controllers: tuple[Ref, ...]
    """The Deployments whose pods may change workloads."""
    accounts: tuple[Ref, ...]
    """The ServiceAccounts of those and of their stand-ins: an old version may reconcile what a new one wrote."""
    images: tuple[str, ...]
    """The images that only the new version runs."""
    allowed_by: str
    """How to run the upgrade with no guard."""
    leases: tuple[Ref, ...] = ()
    """The Leases that the previous version held."""
    owners: dict[str, OwnerState] = Field(default_factory=dict)
    """When the run began: each object that owns workloads, by the start of its UID."""
    unread: tuple[str, ...] = ()
    """The kinds of owner that could not be listed."""


def name_for(run_id: str) -> str:
    """The name has the run's id, so that the API server's counter for it starts at 0."""
    return f"llmaz-migrate-guard-{run_id}"


def install(live: Live, guard: Guard, run_id: str, again: bool) -> Iterator[Change]:
    """`again` if the run may have had a guard before, whose denials the API server still counts."""
    name, labels = name_for(run_id), {LABEL: run_id, marks.MANAGED_BY: marks.FIELD_MANAGER}
    metadata = {"labels": labels, "annotations": {_COUNTED: str(_count(live.metrics() or "", run_id) if again else 0)}}
    users = json.dumps([f"system:serviceaccount:{each.namespace}:{each.name}" for each in guard.accounts])
    rule = {"apiGroups": ["apps"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": WORKLOADS}
    validation = {
        "expression": _SAME_PODS,
        "messageExpression": f"'{name} {_MESSAGE} ' + request.kind.kind + ' ' + request.namespace + '/' + request.name",
        "reason": "Forbidden",  # some operators answer the default, Invalid, by deleting the StatefulSet
    }
    real = "!(has(request.dryRun) && request.dryRun)"
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "on-trial", "expression": f"request.userInfo.username in {users} && {real}"}],
        "validations": [validation],
    }
    for kind, spec in zip(KINDS, (policy, {"policyName": name, "validationActions": ["Deny"]}), strict=True):
        if not live.get(kind.ref(name)):
            yield create(kind.new(name, metadata=metadata, spec=spec), "the new controller may restart no workload")


def remove(live: Live, run_id: str, why: str) -> Iterator[Change]:
    for kind in reversed(KINDS):
        if found := live.get(kind.ref(name_for(run_id))):
            yield delete(found, why)


def denied_in(log: str, run_id: str) -> set[Ref]:
    """The workloads that the policy's message names."""
    by_name = {kind.name: kind for kind in ROLLING}
    named = re.findall(rf"{name_for(run_id)} {_MESSAGE} ({'|'.join(by_name)}) ([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])", log)
    return {by_name[kind].ref(name, namespace) for kind, namespace, name in named}


def denials(live: Live, run_id: str) -> int | None:
    """How many updates the policy has denied, by the metrics of the API server that responds."""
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
                "Restart guard": f"UP ({name_for(run_id)}). Changes to the workloads' pod templates are denied until "
                "the run is finished or rolled back. Do not delete it: the new controller may then restart them."
            }
    return {}
