"""The permissions that an upgrade uses and no rehearsal shows: Helm's, the guard's and those of optional checks."""

from collections.abc import Iterator

from llmaz_migrate.engine import scratch
from llmaz_migrate.engine.permissions import grants
from llmaz_migrate.handover import lease_policy
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.upgrade.guard import survey as guard_survey
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import create
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.release.manifest import Manifest

_WRITES = ("get", "create", "patch", "delete")
# Only some hand-overs write these: for a second port and its probe, a follower on trial, or a changed selector.
_OF_HAND_OVERS = (kinds.ENDPOINT_SLICE, kinds.CONFIG_MAP, kinds.POD, kinds.REPLICA_SET)


def unrehearsed(live: Live, snapshot: UpgradeSnapshot, survey: Survey | None) -> Iterator[Permission]:
    """`survey` is None for a run that has begun."""
    namespace, release = snapshot.chart.namespace, snapshot.release
    documents, hooks = list[Document](), list[Document]()
    if survey:
        documents += (*survey.diff.old.documents, *survey.diff.rendered.documents, *survey.desired.rendering.crds)
        hooks += map(manifest.document_of, survey.desired.hooks.objects if survey.desired.hooks else ())
    if release:
        history = records.find_history(live, release.name, namespace, release.driver)
        for revision in (each for each in history if each.number >= release.revision):
            documents += manifest.parse(records.read(live, revision)[1].manifest)
        for place in {namespace, *(each.ref.namespace for each in history)}:
            yield from (Permission(verb, "", f"{release.driver}s", place) for verb in (*_WRITES, "list", "update"))
    if applied := snapshot.applied:
        stubs = (each.kind.new(each.name, each.namespace) for each in applied.new)
        documents += map(manifest.document_of, (*applied.previous, *stubs))
    every = Manifest(live, [*documents, *hooks], namespace)
    crds = [each.obj["spec"] for each in documents if each.obj.get("kind") == kinds.CRD.name and "spec" in each.obj]
    plurals = {(each["group"], each["names"]["kind"]): each["names"]["plural"] for each in crds}
    for ref, document in every.refs.items():
        plural = plurals.get((ref.kind.group, ref.kind.name)) or live.plural(ref.kind)
        for verb in (*_WRITES, *(("list", "watch") if document in hooks else ())):
            if verb != "delete" or ref.kind != kinds.NAMESPACE:
                name = ref.name if not ref.namespace and verb in ("get", "patch", "delete") else ""
                yield Permission(verb, ref.kind.group, plural, ref.namespace, name)
        if ref.kind.name in ("Role", "ClusterRole") or "roleRef" in document.obj:
            yield from (each.permission for each in grants(create(every.whole(ref), ""), live))
    yield from (Permission(verb, group, plural) for (group, _), plural in plurals.items() for verb in ("get", "list"))
    yield from scratch.NEEDS if crds else ()
    listed = (*(each.kind for each in snapshot.owners.refs), kinds.LEASE, kinds.ROLE, kinds.CLUSTER_ROLE)
    yield from (Permission("list", kind.group, live.plural(kind)) for kind in listed)
    for place in {each.namespace for each in snapshot.awaited}:
        yield from (Permission(verb, "", "pods", place) for verb in ("list", "watch"))
        yield Permission("create", "", "pods/proxy", place)
        yield Permission("watch", kinds.LEASE.group, "leases", place)
    for place in {each.after.deployment.namespace for each in snapshot.controllers if each.is_held}:
        yield from (
            Permission(verb, kind.group, live.plural(kind), place) for kind in _OF_HAND_OVERS for verb in _WRITES
        )
        yield from (
            Permission(verb, kinds.MUTATING_WEBHOOKS.group, "mutatingwebhookconfigurations") for verb in _WRITES
        )
        yield Permission("get", "", "pods/log", place)
        yield from lease_policy.PERMISSIONS
    if snapshot.guard:
        yield from guard_survey.permissions(snapshot.guard)
