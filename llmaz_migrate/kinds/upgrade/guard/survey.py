"""Whether an upgrade needs the guard, and whether it can have it."""

from collections.abc import Sequence

from llmaz_migrate.kinds.upgrade.controllers import ControllerUpgrade
from llmaz_migrate.kinds.upgrade.guard.policy import WORKLOADS, Guard
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.pods import images_of, service_account
from llmaz_migrate.model.rbac import BINDING_KINDS, role_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.lease_rbac import BoundRole
from llmaz_migrate.operators.leases import elections
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import Manifest

_POLICIES = ("validatingadmissionpolicies", "validatingadmissionpolicybindings")
_VERBS = ("get", "create", "patch", "delete")
PERMISSIONS = (
    *(Permission(verb, kinds.ADMISSION_POLICY.group, each) for each in _POLICIES for verb in _VERBS),
    *(Permission(verb, "apps", each) for each in WORKLOADS for verb in ("get", "list")),
)
_WRITES = [(verb, each) for each in WORKLOADS for verb in ("update", "patch")]


def needed(live: Live, diff: ReleaseDiff, controllers: Sequence[ControllerUpgrade], allowed_by: str) -> Guard | None:
    """A guard if the release gets a new image, and has a controller with permission to update workloads."""
    old, new = diff.old, diff.rendered
    deployments = {ref: new.whole(ref) for ref in new.of_kind(kinds.DEPLOYMENT)}
    running = map(live.get, old.of_kind(kinds.DEPLOYMENT))
    images = {image for each in deployments.values() for image in images_of(each)}
    if not (images := images - {image for each in running if each for image in images_of(each)}):
        return None
    accounts = {ref: service_account(each) for ref, each in deployments.items()}
    if not (able := {ref: account for ref, account in accounts.items() if _may_roll(live, new, account)}):
        return None
    # A hand-over waits for its own election.
    previous = (ref for ref in old.of_kind(kinds.DEPLOYMENT) if new.same(ref) in (None, *able))
    handed_over = {each.before.deployment.name for each in controllers if each.is_held}
    held = (lease for ref in previous if ref.name not in handed_over for lease in elections(live, ref))
    return Guard(
        controllers=tuple(able),
        accounts=tuple(dict.fromkeys(able.values())),
        images=tuple(sorted(images)),
        allowed_by=allowed_by,
        leases=tuple(map(Ref.of, held)),
    )


def obstacle(live: Live, guard: Guard) -> str:
    """Why the guard cannot be installed. Empty if it can."""
    if not live.serves(kinds.ADMISSION_POLICY):
        return "this cluster has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30"
    if live.allowed(Permission("*", "*", "*")):
        return ""
    if lacked := [each for each in PERMISSIONS if not live.allowed(each)]:
        return f"you may not {some(lacked, 3)}"
    if (unread := unread_logs(live, guard)) and not live.allowed(Permission("get", "", "/metrics")):
        return f"you may read neither the pods' logs in {some(unread)} nor /metrics, which show what it denies"
    return ""


def unread_logs(live: Live, guard: Guard) -> list[str]:
    namespaces = sorted({each.namespace for each in guard.controllers})
    return [each for each in namespaces if not live.allowed(Permission("get", "", "pods/log", each))]


def _may_roll(live: Live, new: Manifest, account: Ref) -> bool:
    """Whether the chart's or the live bindings let the ServiceAccount update workloads. True if unknown."""
    found = [live.find_if_readable(kind) for kind in BINDING_KINDS]
    rendered = map(new.whole, new.of_kind(*BINDING_KINDS))
    for binding in (*rendered, *(each for listed in found for each in listed or ())):
        if BoundRole(binding, []).covers(account):
            ref = role_of(binding)
            role = new.obj(ref) or {Ref.of(each): each for each in live.find_if_readable(ref.kind) or ()}.get(ref, {})
            bound = BoundRole(binding, role.get("rules") or [])
            if role.get("aggregationRule") or any(bound.allows(verb, "apps", each) for verb, each in _WRITES):
                return True
    return None in found
