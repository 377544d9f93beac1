"""What an upgrade's trial must cover, and how much of that the cluster and the user's permissions allow."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.kinds.upgrade.guard.conditions import has_healthy, list_permission
from llmaz_migrate.kinds.upgrade.guard.owners import POD_READS, owners_kind
from llmaz_migrate.kinds.upgrade.guard.policy import LWS_GROUP_SIZE, WORKLOADS, Baseline, Guard
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, name_of
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.pods import images_of, service_account
from llmaz_migrate.model.rbac import BINDING_KINDS, allows, role_of
from llmaz_migrate.model.words import some
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.operators.lease_rbac import BoundRole
from llmaz_migrate.operators.leases import elections
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import Manifest, existing

_POLICIES = ("validatingadmissionpolicies", "validatingadmissionpolicybindings")
_VERBS = ("get", "create", "patch", "delete")
_PERMISSIONS = (
    *(Permission(verb, kinds.ADMISSION_POLICY.group, each) for each in _POLICIES for verb in _VERBS),
    *(Permission(verb, "apps", each) for each in WORKLOADS for verb in ("get", "list")),
)
_METRICS = Permission("get", "", "/metrics")
_ROLLS = [Permission(verb, "apps", each) for each in WORKLOADS for verb in ("update", "patch")]
_REMOVES_PODS = [
    *(Permission(verb, "", "pods") for verb in ("delete", "deletecollection")),
    Permission("create", "", "pods/eviction"),
]
_ANY_RULE = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}


@dataclass(frozen=True)
class TrialSurvey:
    live: Live
    diff: ReleaseDiff
    crds_folder: Sequence[Obj]
    controllers: Sequence[ControllerUpgrade]
    options: UpgradeOptions
    allowed_by: str

    @cached_property
    def guard(self) -> Guard | None:
        """None if the release gets no new image, or if there is neither a restart to deny nor an object to watch."""
        restarters = [] if self._obstacle else self._restarters
        watched = [] if self._lacked(POD_READS) else self._with_healthy
        if not (on_trial := list(dict.fromkeys((*restarters, *self._that_may(_status_writes(watched)))))):
            return None
        previous = (self.live.get(each.before.deployment) for each in self._upgrades_of(restarters))
        deployments = (*map(self.diff.rendered.whole, restarters), *filter(None, previous))
        return Guard(
            controllers=tuple(on_trial),
            accounts=tuple(dict.fromkeys(map(service_account, deployments))),
            images=tuple(sorted(self._images)),
            allowed_by=self.allowed_by,
            leases=tuple(dict.fromkeys(self._leases(on_trial))),
            pod_owners=self._pod_owners if restarters else (),
            watched=dict.fromkeys(watched, Baseline()),
        )

    def findings(self) -> Findings:
        if self._obstacle:
            yield warning(
                "no-guard",
                f"There is no restart guard, since {self._obstacle}. If the new version restarts workloads, nothing "
                "stops it.",
                "Try the upgrade on a staging cluster first, or choose a quiet hour.",
            )
        elif self._unread_logs:
            yield warning(
                "guard-blind",
                f"You may not read the pods' logs in {some(self._unread_logs)}. The restart guard can count denied "
                "restarts, but not name them or tell them from a user's change. Any denial rolls the run back.",
                "Ask for permission to get pods/log there.",
            )
        elif self._restarters and self._lacked([_METRICS]):
            yield warning(
                "guard-blind",
                "You may not read the API server's /metrics, so the restart guard relies on the controller's log. If "
                "that omits errors, an attempted restart goes unnoticed, and happens once the guard is removed.",
                "Ask for permission to get /metrics.",
            )
        if lacked := self._lacked(
            (*map(list_permission, self._reconciled), *(POD_READS if self._with_healthy else ()))
        ):
            yield warning(
                "conditions-unread",
                f"You may not {some(lacked, 3)}, so the trial may miss custom resources that become unhealthy.",
                "Ask for permission, or check their conditions after the upgrade.",
            )

    @cached_property
    def _images(self) -> set[str]:
        old, new = self.diff.old, self.diff.rendered
        running = filter(None, map(self.live.get, old.of_kind(kinds.DEPLOYMENT)))
        images = {image for ref in new.of_kind(kinds.DEPLOYMENT) for image in images_of(new.whole(ref))}
        return images - {image for each in running for image in images_of(each)}

    @cached_property
    def _rules(self) -> dict[Ref, list[Obj]]:
        """The RBAC rules of each Deployment. Empty with no new image, so that nothing is on trial."""
        new = self.diff.rendered
        deployments = new.of_kind(kinds.DEPLOYMENT) if self._images else ()
        return {ref: list(_rules_of(self.live, new, service_account(new.whole(ref)))) for ref in deployments}

    def _that_may(self, any_of: Sequence[Permission]) -> list[Ref]:
        return [
            ref
            for ref, rules in self._rules.items()
            if any(allows(rule, each.verb, each.group, each.resource) for rule in rules for each in any_of)
        ]

    @cached_property
    def _crds(self) -> dict[str, Obj]:
        """The chart's live CRDs. If it has none, as with a separate chart of CRDs, those whose status a rule names."""
        names = [*map(name_of, self.crds_folder), *(ref.name for ref in self.diff.rendered.of_kind(kinds.CRD))]
        names = names or [name for rules in self._rules.values() for rule in rules for name in _status_crds(rule)]
        with suppress(Forbidden):
            return {ref.name: crd for ref, crd in existing(self.live, list(map(kinds.CRD.ref, names))).items()}
        return {}

    @cached_property
    def _reconciled(self) -> list[str]:
        """The CRDs whose objects' conditions a controller may write."""
        if self.options.ignore_conditions or not self._rules:
            return []
        return [crd for crd in self._crds if self._that_may(_status_writes([crd]))]

    @cached_property
    def _with_healthy(self) -> list[str]:
        readable = (crd for crd in self._reconciled if not self._lacked([list_permission(crd)]))
        return [crd for crd in readable if has_healthy(self.live, crd)]

    @cached_property
    def _restarters(self) -> list[Ref]:
        """The Deployments that need the restart guard."""
        if self.options.allow_restarts:
            return []
        return self._that_may([*_ROLLS, *(_REMOVES_PODS if self._pod_owners else ())])

    @cached_property
    def _pod_owners(self) -> tuple[Kind, ...]:
        """Kueue has none, since it deletes only the pods of others. Nor has cert-manager, whose solver pods exit."""
        if not (self._that_may(_REMOVES_PODS) and self._crds) or self._lacked(POD_READS):
            return ()
        own = {(dig(crd, "spec", "group"), dig(crd, "spec", "names", "kind")) for crd in self._crds.values()}
        pods = self.live.scan(kinds.POD, fields="spec.restartPolicy=Always", metadata_only=True)
        found = {owners_kind(pod) for pod in pods if annotations_of(pod).get(LWS_GROUP_SIZE, "1") == "1"}
        for kind in (kinds.REPLICA_SET, *ROLLING):
            found.update(map(owners_kind, self.live.scan(kind, metadata_only=True)))
        return tuple(sorted(each for each in found if each and (each.group, each.name) in own))

    @cached_property
    def _obstacle(self) -> str:
        """Why a restart guard that is needed cannot be installed."""
        if not self._restarters:
            return ""
        if not self.live.serves(kinds.ADMISSION_POLICY):
            return "this cluster has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30"
        if lacked := self._lacked(_PERMISSIONS):
            return f"you may not {some(lacked, 3)}"
        if (unread := self._unread_logs) and self._lacked([_METRICS]):
            return f"you may read neither the pods' logs in {some(unread)} nor /metrics, which show what it denies"
        return ""

    @property
    def _unread_logs(self) -> list[str]:
        logs = {Permission("get", "", "pods/log", each.namespace) for each in self._restarters}
        return sorted(each.namespace for each in self._lacked(logs))

    def _lacked(self, wanted: Iterable[Permission]) -> list[Permission]:
        is_allowed = self.live.allowed
        return [each for each in wanted if not (is_allowed(Permission("*", "*", "*")) or is_allowed(each))]

    def _upgrades_of(self, deployments: Sequence[Ref]) -> list[ControllerUpgrade]:
        return [each for each in self.controllers if each.after.deployment in deployments]

    def _leases(self, on_trial: Sequence[Ref]) -> Iterator[Ref]:
        yield from (lease for each in self._upgrades_of(on_trial) for lease in each.leases)
        handed_over = {each.before.deployment.name for each in self.controllers}
        for ref in self.diff.old.of_kind(kinds.DEPLOYMENT):
            if ref.name not in handed_over and self.diff.rendered.same(ref) in (None, *on_trial):
                yield from map(Ref.of, elections(self.live, ref))


def permissions(guard: Guard) -> Iterator[Permission]:
    """The restart guard's permissions that no rehearsal shows."""
    if guard.accounts:
        yield from (*_PERMISSIONS, _METRICS)
        yield from (Permission("get", "", "pods/log", each.namespace) for each in guard.controllers)
        yield Permission("get", "", "pods")  # a pod can own a workload
    if guard.pod_owners:
        yield Permission("get", "apps", "replicasets")


def _rules_of(live: Live, new: Manifest, account: Ref) -> Iterator[Obj]:
    """The rules that the chart's and the live bindings give a ServiceAccount. Where they are unknown, any rule."""
    found = [live.find_if_readable(kind) for kind in BINDING_KINDS]
    if None in found:
        yield _ANY_RULE
    rendered = map(new.whole, new.of_kind(*BINDING_KINDS))
    for binding in (*rendered, *(each for listed in found for each in listed or ())):
        if BoundRole(binding, []).covers(account):
            ref = role_of(binding)
            role = new.obj(ref) or {Ref.of(each): each for each in live.find_if_readable(ref.kind) or ()}.get(ref, {})
            yield from [_ANY_RULE] if role.get("aggregationRule") else role.get("rules") or []


def _status_crds(rule: Obj) -> list[str]:
    plurals = [each.removesuffix("/status") for each in rule.get("resources") or [] if each.endswith("/status")]
    return [f"{plural}.{group}" for plural in plurals for group in rule.get("apiGroups") or [] if "." in group]


def _status_writes(crds: Iterable[str]) -> list[Permission]:
    """A CRD may have no status subresource, so a write to the object counts too."""
    return [
        Permission(verb, each.group, resource)
        for each in map(list_permission, crds)
        for verb in ("update", "patch")
        for resource in (each.resource, f"{each.resource}/status")
    ]
