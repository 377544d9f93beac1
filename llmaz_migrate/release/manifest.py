"""A manifest's documents, by the object that each one describes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import Protocol

from llmaz_migrate.helm import manifest, records
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.patches import merged, patch_between, three_way

Identity = tuple[str, str, str, str]


class Cluster(Protocol):
    """The part of `Live` that comparing manifests needs."""

    def serves(self, kind: Kind) -> bool: ...

    def namespaced(self, kind: Kind) -> bool: ...

    def get(self, ref: Ref) -> Obj | None: ...


class Offline:
    """A `Cluster` that has only these objects, for release notes. It has no discovery, so it guesses scopes."""

    def __init__(self, objects: Iterable[Obj], namespace: str) -> None:
        every = (in_namespace(self, obj, namespace) for obj in objects)
        self._objects = {identity(Ref.of(obj)): obj for obj in every}

    def serves(self, kind: Kind) -> bool:
        return True

    def namespaced(self, kind: Kind) -> bool:
        return kind not in (kinds.CRD, kinds.NAMESPACE)

    def get(self, ref: Ref) -> Obj | None:
        return self._objects.get(identity(ref))


def identity(ref: Ref) -> Identity:
    """A key that is the same for every API version of an object."""
    return ref.kind.group, ref.kind.name, ref.namespace, ref.name


def in_namespace(cluster: Cluster, obj: Obj, namespace: str) -> Obj:
    """The object with the namespace that Helm would create it in."""
    ref = Ref.of(obj)
    is_cluster_scoped = cluster.serves(ref.kind) and not cluster.namespaced(ref.kind)
    return dict(merged(obj, {"metadata": {"namespace": None if is_cluster_scoped else ref.namespace or namespace}}))


def existing(live: Live, refs: Collection[Ref]) -> dict[Ref, Obj]:
    """The live objects among `refs`, read in parallel."""
    live.read_ahead(methodcaller("get", ref) for ref in refs)
    return {ref: found for ref in refs if (found := live.get(ref))}


@dataclass(frozen=True)
class Manifest:
    cluster: Cluster
    documents: Sequence[Document]
    namespace: str

    @cached_property
    def refs(self) -> dict[Ref, Document]:
        return {Ref.of(self._placed(each.obj)): each for each in self.documents if each.obj}

    @cached_property
    def _by_identity(self) -> dict[Identity, Ref]:
        return {identity(ref): ref for ref in self.refs}

    @staticmethod
    def recorded(live: Live, revision: records.Revision | None, namespace: str) -> "Manifest":
        """The manifest of a revision. Empty for None."""
        return Manifest(live, manifest.parse(records.read(live, revision)[1].manifest if revision else ""), namespace)

    def of_kind(self, *wanted: Kind) -> list[Ref]:
        return [ref for ref in self.refs if ref.kind in wanted]

    def same(self, ref: Ref) -> Ref | None:
        """The object in this manifest, in whichever API version."""
        return self._by_identity.get(identity(ref))

    def dropped_by(self, new: "Manifest", of_kinds: Collection[str]) -> list[Ref]:
        return [ref for ref in self.refs if ref.kind.name in of_kinds and not new.same(ref)]

    def successor(self, ref: Ref, taken: Callable[[Ref], object] = lambda _: None) -> Ref | None:
        """The same object, or else the only one of its kind with that name in another namespace or with a prefix."""
        if found := self.same(ref):
            return found
        of_kind = [each for each in self.refs if identity(each)[:2] == identity(ref)[:2] and not taken(each)]
        named = [each for each in of_kind if each.name == ref.name]
        prefixed = (one for one in of_kind if one.name.endswith(f"-{ref.name}") or ref.name.endswith(f"-{one.name}"))
        alike = named or list(prefixed)
        return alike[0] if len(alike) == 1 else None

    def obj(self, ref: Ref | None) -> Obj | None:
        """None if the manifest lacks it. A CRD comes without its schemas."""
        own = ref and self.same(ref)
        return self._placed(self.refs[own].obj) if own else None

    def whole(self, ref: Ref) -> Obj:
        return self._placed(self.refs[ref].whole())

    def _placed(self, obj: Obj) -> Obj:
        return in_namespace(self.cluster, obj, self.namespace)


def is_custom(live: Live, kind: Kind) -> bool:
    return kind.is_custom and any(dig(crd, "spec", "group") == kind.group for crd in live.find(kinds.CRD))


def as_patched(live: Live, found: Obj, recorded: Obj | None, wanted: Obj, server_side: bool) -> Obj:
    """The object after Helm's patch. Helm 3 patches a custom resource without reading the live one."""
    if recorded and not server_side and is_custom(live, Ref.of(wanted).kind):
        return dict(merged(found, patch_between(recorded, wanted)))
    return dict(three_way(found, recorded, wanted))
