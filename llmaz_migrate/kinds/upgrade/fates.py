"""What Helm will do to each object of a release, once the run's earlier steps have done theirs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.kinds.upgrade.hook_needs import placed
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import three_way
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.patches import merged, patch_between

Identity = tuple[str, str, str, str]


def identity(ref: Ref) -> Identity:
    """Whatever the version of its API."""
    return ref.kind.group, ref.kind.name, ref.namespace, ref.name


@dataclass(frozen=True)
class Manifest:
    """Documents by the object that each stands for."""

    live: Live
    documents: Sequence[Document]
    namespace: str

    @cached_property
    def refs(self) -> dict[Ref, Document]:
        return {Ref.of(placed(self.live, each.obj, self.namespace)): each for each in self.documents if each.obj}

    @cached_property
    def _by_identity(self) -> dict[Identity, Ref]:
        return {identity(ref): ref for ref in self.refs}

    def same(self, ref: Ref) -> Ref | None:
        return self._by_identity.get(identity(ref))

    def dropped_by(self, new: "Manifest", of_kinds: Collection[str]) -> list[Ref]:
        return [ref for ref in self.refs if ref.kind.name in of_kinds and not new.same(ref)]

    def heir(self, ref: Ref, taken: Callable[[Ref], object] = lambda _: None) -> Ref | None:
        """The object itself, or else the only one of its kind that has its name elsewhere, or with a prefix."""
        if found := self.same(ref):
            return found
        kin = [each for each in self.refs if identity(each)[:2] == identity(ref)[:2] and not taken(each)]
        named = [each for each in kin if each.name == ref.name]
        alike = named or [
            each for each in kin if each.name.endswith(f"-{ref.name}") or ref.name.endswith(f"-{each.name}")
        ]
        return alike[0] if len(alike) == 1 else None

    def obj(self, ref: Ref | None) -> Obj | None:
        """A CRD comes without its schemas."""
        return placed(self.live, self.refs[ref].obj, self.namespace) if ref else None

    def whole(self, ref: Ref) -> Obj:
        return placed(self.live, self.refs[ref].whole(), self.namespace)


@dataclass(frozen=True, slots=True)
class Fate:
    ref: Ref
    recorded: Obj
    found: Obj | None
    heir: Ref | None  # None: Helm deletes it, and nothing takes its place
    patched: bool  # the heir is this object, or the move's copy of it; else it is made anew


def fates(live: Live, old: Manifest, new: Manifest, moved: Iterable[Ref], heirs: dict[Ref, Ref]) -> Iterator[Fate]:
    """`heirs` are the successors that are known, whatever their names."""
    copied = set(moved)
    for ref in old.refs:
        heir = heirs.get(ref) or new.heir(ref, old.same)
        patched = heir is not None and (identity(heir) == identity(ref) or (ref in copied and heir.name == ref.name))
        yield Fate(ref, old.obj(ref) or {}, live.get(ref) if live.serves(ref.kind) else None, heir, patched)


def is_custom(live: Live, kind: Kind) -> bool:
    return kind.is_custom and any(dig(crd, "spec", "group") == kind.group for crd in live.find(kinds.CRD))


def applied(live: Live, found: Obj, recorded: Obj | None, wanted: Obj, server_side: bool) -> Obj:
    """The object as Helm's patch leaves it. Helm 3 patches a custom resource without looking at the live one."""
    if is_custom(live, Ref.of(wanted).kind) and recorded and not server_side:
        return dict(merged(found, patch_between(recorded, wanted)))
    return dict(three_way(found, recorded, wanted))
