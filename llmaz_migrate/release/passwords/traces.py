"""Where the installed version may keep its passwords, if there is no release record."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.gitops.applier import applier_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of, owner_reference_of
from llmaz_migrate.model.pods import POD_SPEC_AT
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.release.manifest import Manifest

INSTANCE = "app.kubernetes.io/instance"


@dataclass(frozen=True)
class Traces:
    live: Live
    release: str
    managed: Sequence[Obj]
    inventory: Sequence[Ref]
    with_lookup: Callable[[], Manifest | None]  # the new version as Helm would render it; None if that fails

    def dropped(self, new: Manifest) -> Iterator[Ref]:
        """The Secrets and ConfigMaps that the installed version has or reads, and the new one does not."""
        workloads = (self.live.get(ref) for ref in (*self.inventory, *new.refs) if ref.kind in POD_SPEC_AT)
        listed = (ref for ref in self.inventory if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP))
        found = map(self.live.get, dict.fromkeys((*listed, *_read_by((*self.managed, *workloads)))))
        return map(Ref.of, _left_by(new, found))

    def strays(self, new: Manifest) -> Iterator[Ref]:
        """Secrets with the same field manager that belong to no other release. None if there is an inventory."""
        here = f"metadata.namespace={new.namespace}"
        found = () if self.inventory else self.live.find_if_readable(kinds.SECRET, fields=here, metadata_only=True)
        ours = (self.release, *(labels_of(each).get(INSTANCE) for each in self.managed), None)
        for secret in _left_by(new, found or ()):
            is_like_ours = applier_of(secret) == applier_of(self.managed[0]) and labels_of(secret).get(INSTANCE) in ours
            if is_like_ours and labels_of(secret).get("owner") != "helm":
                yield Ref.of(secret)


def _left_by(new: Manifest, objects: Iterable[Obj | None]) -> Iterator[Obj]:
    """The objects that `new` neither has nor reads, except those with an owner reference."""
    read = set(_read_by(new.obj(ref) for ref in new.refs if ref.kind in POD_SPEC_AT))
    unowned = (obj for obj in objects if obj and not owner_reference_of(obj))
    return (obj for obj in unowned if not (new.same(Ref.of(obj)) or Ref.of(obj) in read))


def _read_by(workloads: Iterable[Obj | None]) -> Iterator[Ref]:
    for workload in filter(None, workloads):
        yield from (kind.ref(name, Ref.of(workload).namespace) for kind, name in read_by(workload.get("spec")))
