"""What a rollback has left behind, found by comparing with an inventory from before the upgrade."""

from collections.abc import Iterable, Iterator

from llmaz_migrate.crds.folder import spec_digest
from llmaz_migrate.helm import records
from llmaz_migrate.helm.keep import is_kept
from llmaz_migrate.kinds.upgrade.snapshot import Inventory, UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, is_terminating, labels_of, name_of
from llmaz_migrate.model.words import counted
from llmaz_migrate.release.desired import Desired

_UID_CHARACTERS = 8


def outlined(desired: Desired, for_hooks: Iterable[Obj], protected: Iterable[Ref]) -> Inventory:
    """The inventory without the namespaces' contents, which `taken` adds when the run starts."""
    live, hooks = desired.installed.live, desired.hooks
    of_hooks = (*for_hooks, *hooks.objects) if hooks else ()
    written = (*(each.ref("") for each in desired.rendering.crds), *desired.manifest.refs, *map(Ref.of, of_hooks))
    refs = list(dict.fromkeys(written))
    crds = {Ref.of(crd) for crd in live.find(kinds.CRD)}
    cluster_scoped = (ref for ref in refs if not ref.namespace)
    return Inventory(
        namespaces=tuple(sorted({ref.namespace for ref in refs} - {""})),
        outside=tuple(ref for ref in cluster_scoped if not (ref in crds if ref.kind == kinds.CRD else live.get(ref))),
        unannotated=tuple(ref for ref in protected if not is_kept(live.get(ref))),
    )


def taken(live: Live, inventory: Inventory) -> Inventory:
    return inventory.model_copy(update={"uids": tuple(map(_uid, _contents(live, inventory)))})


def left(live: Live, snapshot: UpgradeSnapshot, restored: Iterable[Ref]) -> Iterator[str]:
    """Each leftover in words. `restored` are the previous release's objects, which may have been recreated."""
    inventory, names = snapshot.inventory, {(ref.kind.name, ref.name) for ref in restored}
    crds, uids = {Ref.of(crd) for crd in live.find(kinds.CRD)}, set(inventory.uids)
    if new := [ref.name for ref in inventory.outside if ref in crds]:
        yield f"{counted(len(new), 'new CRD')}, since deleting one deletes its objects: {', '.join(new)}"
    found = ((name, live.get(kinds.CRD.ref(name))) for name in snapshot.crds.digests)
    if changed := [name for name, crd in found if crd and spec_digest(crd) != snapshot.crds.digests[name]]:
        yield f"CRDs that differ from before, such as by new fields that objects have set: {', '.join(changed)}"
    outside = (live.get(ref) for ref in inventory.outside if ref.kind != kinds.CRD)
    inside = (obj for obj in _contents(live, inventory) if _uid(obj) not in uids)
    since = (Ref.of(obj) for obj in (*outside, *inside) if obj and not is_terminating(obj))
    if others := [str(ref) for ref in since if (ref.kind.name, ref.name) not in names]:
        yield f"Created since the upgrade began, by a hook, a subchart or somebody else: {', '.join(others)}"
    if annotated := [str(ref) for ref in inventory.unannotated if is_kept(live.get(ref))]:
        yield f"The annotation helm.sh/resource-policy: keep, on {', '.join(annotated)}"
    if grown := [str(each.ref) for each in snapshot.claims if (pvc := live.get(each.ref)) and not each.is_smaller(pvc)]:
        yield f"The larger size of {', '.join(grown)}, since a claim cannot shrink"
    if release := snapshot.release:
        for latest in records.history(live, release)[-1:]:
            if latest.number > release.revision:
                yield f"This run's revisions in Helm's history of {release.name}, up to number {latest.number}"


def is_standalone(obj: Obj) -> bool:
    """False for what is deleted with its owner, and for what Kubernetes creates in every namespace."""
    is_derived = dig(obj, "metadata", "ownerReferences") or obj["kind"] == "Endpoints"
    return not (is_derived or (obj["kind"], name_of(obj)) in kinds.IN_EVERY_NAMESPACE)


def _contents(live: Live, inventory: Inventory) -> Iterator[Obj]:
    objects = (obj for namespace in inventory.namespaces for obj in live.contents(namespace)[0])
    return (obj for obj in objects if is_standalone(obj) and labels_of(obj).get("owner") != "helm")


def _uid(obj: Obj) -> str:
    return str(obj["metadata"].get("uid", ""))[:_UID_CHARACTERS]
