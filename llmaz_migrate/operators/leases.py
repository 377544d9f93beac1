"""Which Lease a Deployment holds, in whichever cluster, and as which RBAC subject."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from llmaz_migrate.catalog.parameters import seconds
from llmaz_migrate.errors import BadInput
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.findings import ChecksFailed, error
from llmaz_migrate.model.leases import holder_of, holds, is_expired, is_fence
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, name_of, owner_reference_of
from llmaz_migrate.model.pods import account_of, is_holder, live_pods, pods_of, service_account, template_of
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import flags
from llmaz_migrate.operators.flags import Flag
from llmaz_migrate.operators.lease_rbac import BoundRole, account_subject, bindings_for, grant, grant_name, lacking

_PLACES_THE_LEASE = re.compile(r"lea(se|der).*namespace$", re.IGNORECASE)
_SETS_THE_DURATION = re.compile(r"lease.?duration$", re.IGNORECASE)
_OF_THE_CONTROL_PLANE = ("kube-controller-manager", "kube-scheduler", "cloud-controller-manager", "apiserver-")
_SETS_THE_RETRY = re.compile(r"(lea(se|der)|elect).*retry.?period$", re.IGNORECASE)
_USUAL_SECONDS, _USUAL_RETRY_SECONDS, _JITTER = 15, 2, 2.2


def duration_of(lease: Obj | None, deployment: Obj) -> int:
    """The lease duration in seconds. A released or fenced Lease does not have it, so the flags are read."""
    if holder_of(lease) and not is_fence(lease):
        return int(dig(lease, "spec", "leaseDurationSeconds", default=_USUAL_SECONDS))
    return ceil(_flag_seconds(deployment, _SETS_THE_DURATION)) or _USUAL_SECONDS


def longest_gap(lease_seconds: int, deployment: Obj) -> float:
    """The seconds that a candidate may take to try a released Lease: client-go's retry period, with its jitter."""
    usual = _USUAL_RETRY_SECONDS if lease_seconds <= _USUAL_SECONDS else lease_seconds / 4
    return (_flag_seconds(deployment, _SETS_THE_RETRY) or usual) * _JITTER


def _flag_seconds(deployment: Obj, pattern: re.Pattern[str]) -> float:
    pod_spec = template_of(deployment)["spec"]
    for name in filter(pattern.search, flags.names_in(pod_spec)):
        for container in pod_spec["containers"]:
            with suppress(ValueError):
                return seconds(Flag(container["name"], name).value(pod_spec) or "")
    return 0


def cluster_uid(live: Live, context: str) -> str:
    return str(dig(live.get(kinds.NAMESPACE.ref("kube-system", cluster=context)), "metadata", "uid", default=""))


def lease_cluster(live: Live, parameters: Parameters) -> str:
    """The Ref.cluster of the Lease: empty too for a context that is another name for the run's own cluster."""
    context = str(parameters.get("lease-context", ""))
    return context if context and cluster_uid(live, context) != cluster_uid(live, "") else ""


def held_by(live: Live, deployment: Ref, cluster: str = "", name: str = "", namespace: str = "") -> list[Ref]:
    """The Leases that name one of its pods, by default in any namespace."""
    pods = pods_of(live, deployment)
    fields = f"metadata.name={name}" if name else ""
    leases = live.find(kinds.LEASE, namespace, fields=fields, cluster=cluster) if pods else ()
    return [Ref.of(lease, cluster) for lease in leases if any(is_holder(pod, holder_of(lease)) for pod in pods)]


def elections(live: Live, deployment: Ref, pods: Sequence[Obj] = ()) -> list[Obj]:
    """The Leases that its pods hold, or `pods`, except per-pod heartbeats, which no other pod would acquire."""
    every, pods = live.find_if_readable(kinds.LEASE), pods or live_pods(live, deployment)
    held = [
        (lease, pod)
        for lease in (live.find(kinds.LEASE, deployment.namespace) if every is None else every)
        for pod in pods
        if holds(pod, lease) and name_of(pod) not in name_of(lease)
    ]
    named = {Ref.of(lease): lease for lease, pod in held if is_holder(pod, holder_of(lease))}
    by_node = {Ref.of(lease): lease for lease, pod in held if not named and _may_renew(live, pod, lease)}
    return list((named or (by_node if len(by_node) == 1 else {})).values())


def may_elect_unseen(live: Live, deployment: Ref) -> bool:
    """Whether its pods may renew a Lease in their namespace that is held under no pod's name."""
    if not (own := live_pods(live, deployment)):
        return False
    held = [each for each in live.find(kinds.LEASE, deployment.namespace) if not is_expired(live, each)]
    pods = list(live.find(kinds.POD, deployment.namespace)) if held else []
    unknown = (each for each in held if not any(is_holder(pod, holder_of(each)) for pod in pods))
    return any(holder_of(each) and _may_renew(live, own[0], each) for each in unknown)


def _may_renew(live: Live, pod: Obj, lease: Obj) -> bool:
    ref, account = Ref.of(lease), kinds.SERVICE_ACCOUNT.ref(account_of(pod["spec"]), Ref.of(pod).namespace)
    if ref.name.startswith(_OF_THE_CONTROL_PLANE) or dig(owner_reference_of(lease), "kind") == kinds.NODE.name:
        return False
    renew = Permission("update", ref.kind.group, "leases", ref.namespace, ref.name)
    return live.service_account_allowed(account, renew) is not False


def lease_of(live: Live, deployment: Ref, name: str) -> Ref | None:
    """The Lease that its pods hold, preferably in their namespace. With no holder, the Lease of that name there."""
    held = held_by(live, deployment, "", name, deployment.namespace) or held_by(live, deployment, "", name)
    return held[0] if held else kinds.LEASE.ref(name, deployment.namespace) if name else None


def the_lease(live: Live, deployment: Ref, cluster: str, name: str = "") -> Ref:
    held = held_by(live, deployment, cluster, name)
    if len(held) == 1:
        return held[0]
    if held:
        cause = f"The pods of {deployment} hold {len(held)} Leases: {some(held)}."
        raise ChecksFailed([error("several-leases", cause, "Name the one that the flag places: --set lease=NAME")])
    where = f"the cluster of the context {cluster}" if cluster else "this cluster"
    cause = f"No Lease{f' named {name}' if name else ''} in {where} has a holder that starts with the name of a pod"
    remedy = "Wait until a pod leads. If its Lease is in another cluster, name that with --lease-context."
    raise ChecksFailed([error("no-lease", f"{cause} of {deployment}.", remedy)])


def flag_name(parameters: Parameters) -> str:
    if not (match := flags.NAME.fullmatch(str(parameters["flag"]))):
        raise BadInput(
            f"flag: {parameters['flag']!r} is not the name of a flag.",
            "Give the name alone, such as --set flag=leader-election-namespace",
        )
    return match[1]


def flag_of(deployment: Obj, parameters: Parameters) -> Flag:
    """The flag that sets the Lease's namespace, in the named container, the one that has it, or the only one."""
    pod_spec = template_of(deployment)["spec"]
    name = flag_name(parameters) if "flag" in parameters else _evident_flag(deployment)
    every = [Flag(container["name"], name) for container in pod_spec["containers"]]
    if named := parameters.get("container"):
        likely = [flag for flag in every if flag.container == named]
    else:
        likely = [flag for flag in every if flag.value(pod_spec) is not None] or every
    if len(likely) != 1:
        cause = f"It is not clear which container of {Ref.of(deployment)} takes {every[0]}."
        remedy = f"Add --set container=NAME, with one of: {some(flag.container for flag in every)}."
        raise ChecksFailed([error("flag-unclear", cause, remedy)])
    return likely[0]


def _evident_flag(deployment: Obj) -> str:
    names = list(filter(_PLACES_THE_LEASE.search, flags.names_in(template_of(deployment)["spec"])))
    if len(names) != 1:
        cause = f"It is not clear which flag of {Ref.of(deployment)} sets the namespace of its Lease."
        raise ChecksFailed([error("flag-unclear", cause, "Name it, such as --set flag=leader-election-namespace")])
    return names[0]


@dataclass(frozen=True, slots=True)
class Holders:
    """The RBAC subjects that the operator may authenticate as. Its credentials are never read."""

    subjects: tuple[Obj, ...]
    bindings: list[BoundRole]

    def grant_for(self, live: Live, lease: Ref, run_id: str) -> tuple[Obj, ...]:
        """The Role and RoleBinding for `lease`. Empty if the subjects may hold it already."""
        return grant(lease, self.subjects, self.bindings, run_id) if lacking(live, lease, self.subjects) else ()


def holders_of(live: Live, deployment: Obj, lease: Ref) -> Holders:
    """Its ServiceAccount, if that may renew the Lease. Otherwise it has a kubeconfig: every subject that may."""
    bindings = list(bindings_for(live, lease))
    if not lease.cluster:
        account = service_account(deployment)
        if any(binding.covers(account) for binding in bindings_for(live, lease, cluster_wide=True)):
            return Holders((), [])
        if own := [binding for binding in bindings if binding.covers(account)]:
            return Holders((account_subject(account),), own)
    subjects = [subject for binding in bindings for subject in binding.subjects]
    return Holders(tuple(each for index, each in enumerate(subjects) if each not in subjects[:index]), bindings)


def earlier_grant(live: Live, lease: Ref) -> tuple[Obj, ...]:
    """The Role and RoleBinding that a previous run created for this Lease."""
    refs = (kind.ref(grant_name(lease), lease.namespace, lease.cluster) for kind in (kinds.ROLE, kinds.ROLE_BINDING))
    return tuple(declared(obj) for obj in map(live.get, refs) if obj and marks.CREATED_BY_RUN in annotations_of(obj))
