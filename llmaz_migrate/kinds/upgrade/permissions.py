"""The rights that an upgrade uses and that no rehearsal shows: Helm's, the guard's and those of optional checks."""

from collections.abc import Iterator

from llmaz_migrate.engine import scratch
from llmaz_migrate.engine.permissions import grants
from llmaz_migrate.helm import manifest, records
from llmaz_migrate.kinds.upgrade.guard import survey as guard_survey
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import create
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.release.manifest import Manifest

_WRITES = ("get", "create", "patch", "delete")


def unrehearsed(live: Live, snapshot: UpgradeSnapshot, survey: Survey | None) -> Iterator[Permission]:
    """With no survey, for a run that has begun."""
    namespace, release = snapshot.chart.namespace, snapshot.release
    documents = (
        [*survey.diff.old.documents, *survey.diff.rendered.documents, *survey.desired.rendering.crds] if survey else []
    )
    if release:
        history = records.find_history(live, release.name, namespace, release.driver)
        for revision in (each for each in history if each.number >= release.revision):
            documents += manifest.parse(records.read(live, revision)[1].manifest)
        for home in {namespace, *(each.ref.namespace for each in history)}:
            yield from (Permission(verb, "", f"{release.driver}s", home) for verb in (*_WRITES, "list", "update"))
    if applied := snapshot.applied:
        documents += map(
            manifest.document_of,
            (*applied.previous, *(each.kind.new(each.name, each.namespace) for each in applied.new)),
        )
    hooks = (
        [manifest.document_of(obj) for obj in survey.desired.hooks.objects] if survey and survey.desired.hooks else []
    )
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
    yield from (Permission("list", each.kind.group, live.plural(each.kind)) for each in snapshot.owners.refs)
    yield from (
        Permission("list", kind.group, live.plural(kind)) for kind in (kinds.LEASE, kinds.ROLE, kinds.CLUSTER_ROLE)
    )
    for home in {each.namespace for each in snapshot.awaited}:
        yield from (Permission(verb, "", "pods", home) for verb in ("list", "watch"))
        yield from (
            Permission("create", "", "pods/proxy", home),
            Permission("watch", kinds.LEASE.group, "leases", home),
        )
    if guard := snapshot.guard:
        yield from (*guard_survey.RIGHTS, Permission("get", "", "/metrics"))
        yield from (Permission("get", "", "pods/log", each.namespace) for each in guard.controllers)
        yield Permission("get", "", "pods")  # a pod can own a workload
