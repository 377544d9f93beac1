"""The guard's ValidatingAdmissionPolicy and its binding."""

import json
import re
from collections.abc import Iterator

from pydantic import Field

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, create, delete
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, name_of
from llmaz_migrate.model.words import some

LABEL = f"{marks.PREFIX}/restart-guard"
KINDS = (kinds.ADMISSION_POLICY, kinds.POLICY_BINDING)
_SAYS = "holds the restart of"
_SAME_PODS = (
    "object.spec.template == oldObject.spec.template || (has(oldObject.spec.replicas) && oldObject.spec.replicas == 0)"
)


class Guard(Frozen):
    controllers: tuple[Ref, ...]
    """The Deployments whose pods may change workloads."""
    accounts: tuple[Ref, ...]
    """Theirs, and their stand-ins': an old version may act on what a new one wrote."""
    images: tuple[str, ...]
    """Those that only the new version runs."""
    allowed_by: str
    """The flag that lifts the guard."""
    owners: dict[str, str] = Field(default_factory=dict)
    """When the run began: by the start of its UID, the generation and a digest of each object that owns workloads."""
    unread: tuple[str, ...] = ()
    """The kinds of owner that could not be listed."""


def name_for(run_id: str) -> str:
    """With the run's id, so that the API server's count for it starts at 0."""
    return f"llmaz-migrate-guard-{run_id}"


def put_up(live: Live, guard: Guard, run_id: str) -> Iterator[Change]:
    name, metadata = name_for(run_id), {"labels": {LABEL: run_id, marks.MANAGED_BY: marks.FIELD_MANAGER}}
    users = json.dumps([f"system:serviceaccount:{each.namespace}:{each.name}" for each in guard.accounts])
    resources = [f"{kind.name.lower()}s" for kind in kinds.ROLLING]
    rule = {"apiGroups": ["apps"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": resources}
    validation = {
        "expression": _SAME_PODS,
        "messageExpression": f"'{name} {_SAYS} ' + request.kind.kind + ' ' + request.namespace + '/' + request.name",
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


def take_down(live: Live, run_id: str, why: str) -> Iterator[Change]:
    for kind in reversed(KINDS):
        if found := live.get(kind.ref(name_for(run_id))):
            yield delete(found, why)


def held_in(log: str, run_id: str) -> set[Ref]:
    """The workloads that the policy's message names."""
    by_name = {kind.name: kind for kind in kinds.ROLLING}
    named = re.findall(rf"{name_for(run_id)} {_SAYS} ({'|'.join(by_name)}) ([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])", log)
    return {by_name[kind].ref(name, namespace) for kind, namespace, name in named}


def denials(metrics: str, run_id: str) -> int:
    counter = rf'^apiserver_validating_admission_policy_check_total\{{(.*policy="{name_for(run_id)}".*)\}} (\S+)$'
    counts = re.findall(counter, metrics, re.MULTILINE)
    return round(sum(float(count) for labels, count in counts if 'enforcement_action="deny"' in labels))


def standing(live: Live) -> dict[str, str]:
    """For `status`."""
    found = live.find_if_readable(kinds.POLICY_BINDING, labels=LABEL, metadata_only=True)
    if not found:
        return {}
    return {
        "Restart guard": f"UP ({some(map(name_of, found))}). Changes to the workloads' pods wait until the run is "
        "finished or rolled back. Do not delete it: the new controller may then restart them."
    }
