"""An admission policy that lets only a controller's old pods acquire a Lease.

Leader election keeps the new pods from the Leases that the old ones hold. This keeps them from any other, so that a
renamed Lease, or one whose holder names no pod, cannot give two leaders.
"""

import json
from collections.abc import Iterator, Sequence

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, amend, create, delete
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, name_of
from llmaz_migrate.model.pods import hash_of, live_pods
from llmaz_migrate.model.workloads import deployment_name
from llmaz_migrate.operators.leases import elections

_KINDS = (kinds.ADMISSION_POLICY, kinds.POLICY_BINDING)
PERMISSIONS = tuple(
    Permission(verb, kinds.ADMISSION_POLICY.group, resource)
    for resource in ("validatingadmissionpolicies", "validatingadmissionpolicybindings")
    for verb in ("get", "create", "patch", "delete")
)
_POD = "authentication.kubernetes.io/pod-name"  # a pod's token names it
_LONGEST_PREFIX = 58  # of a generated name
_GENERATED = "^[bcdfghjklmnpqrstvwxz2456789-]+$"  # the characters of a pod-template-hash and of a random suffix


def obstacle(live: Live) -> str:
    """Why no admission policy can be created. Empty if one can."""
    if not live.serves(kinds.ADMISSION_POLICY):
        return "this cluster has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30"
    lacked = () if live.allowed(Permission("*", "*", "*")) else (one for one in PERMISSIONS if not live.allowed(one))
    return next((f"you may not {each}" for each in lacked), "")


def install(live: Live, name: str, deployments: Sequence[Ref], old: Obj) -> Iterator[Change]:
    """Of the pods of `deployments`, only those of the ReplicaSet `old` may lead. Does nothing with an `obstacle`."""
    if obstacle(live):
        return
    deployment = kinds.DEPLOYMENT.ref(deployment_name(old), Ref.of(old).namespace)
    pods = [pod for pod in live_pods(live, deployment) if hash_of(pod) == hash_of(old)]
    leases = map(Ref.of, elections(live, deployment, pods))
    own, pod = f"{name_of(old)}-", f"request.userInfo.extra['{_POD}'][0]"
    named = (
        f"({pod}.startsWith({json.dumps(prefix)}) && {pod}.substring({len(prefix)}).matches('{_GENERATED}'))"
        for prefix in sorted(f"{each.name}-"[:_LONGEST_PREFIX] for each in {*deployments})
    )
    is_new = (
        f"request.userInfo.username.startsWith({json.dumps(f'system:serviceaccount:{deployment.namespace}:')})"
        f" && has(request.userInfo.extra) && '{_POD}' in request.userInfo.extra && ({' || '.join(named)})"
    )
    is_old = f"startsWith({json.dumps(own)})" if len(own) <= _LONGEST_PREFIX else ""
    allowed = (
        f"{pod}.{is_old}" if is_old else f"{pod} in {json.dumps(sorted(map(name_of, pods)))}",
        f"request.namespace + '/' + request.name in {json.dumps([f'{e.namespace}/{e.name}' for e in sorted(leases)])}",
        f"request.name.contains({pod})",  # a heartbeat
        "(oldObject != null && object.spec.?holderIdentity == oldObject.spec.?holderIdentity)",
    )
    rule = {"apiGroups": [kinds.LEASE.group], "apiVersions": ["*"], "resources": ["leases"]}
    message = "llmaz-migrate: this pod may lead once the old pods have terminated"
    policy: Obj = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
        "matchConditions": [{"name": "of-the-controller", "expression": is_new}],
        "validations": [{"expression": " || ".join(allowed), "message": message, "reason": "Forbidden"}],
    }
    why, metadata = "only the old pods may acquire a Lease", {"labels": {marks.MANAGED_BY: marks.FIELD_MANAGER}}
    binding: Obj = {"policyName": name, "validationActions": ["Deny"]}
    for kind, spec in zip(_KINDS, (policy, binding), strict=True):
        if found := live.get(kind.ref(name)):
            yield from amend(found, {"spec": {key: spec[key] for key in spec.keys() - {"matchConstraints"}}}, why)
        else:
            yield create(kind.new(name, metadata=metadata, spec=spec), why)


def remove(live: Live, name: str) -> Iterator[Change]:
    for kind in () if obstacle(live) else reversed(_KINDS):
        if found := live.get(kind.ref(name)):
            yield delete(found, "the old pods have terminated")
