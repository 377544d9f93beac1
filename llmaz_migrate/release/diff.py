"""What an upgrade does to each object of a release. The checks, the steps, --diff and release notes all read this."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from llmaz_migrate.helm import records
from llmaz_migrate.helm.keep import is_kept
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.release import immutable, placeholders
from llmaz_migrate.release.adjustments import Adjustments, PinnedController, adjusted
from llmaz_migrate.release.immutable import Recreated
from llmaz_migrate.release.manifest import Cluster, Manifest, identity

# "rename": Helm deletes it, and creates its successor. "keep": it leaves the release, and is not deleted.
ObjectAction = Literal["create", "update", "rename", "delete", "keep"]


@dataclass(frozen=True)
class ObjectPlan:
    """One object: its installed manifest, its live state and its new manifest."""

    cluster: Cluster = field(repr=False)
    ref: Ref
    recorded: Obj | None = field(repr=False)  # None: it is new to the release
    successor: Ref | None
    wanted: Obj | None = field(repr=False)
    in_place: bool = False  # Helm patches this object, or the copy that an earlier step has created

    @cached_property
    def found(self) -> Obj | None:
        return self.cluster.get(self.ref)

    @property
    def action(self) -> ObjectAction:
        if self.recorded is None or self.in_place:
            return "update" if self.in_place else "create"
        if self.ref.kind in (kinds.CRD, kinds.NAMESPACE) or is_kept(self.found):
            return "keep"
        return "rename" if self.successor else "delete"


@dataclass(frozen=True)
class ReleaseDiff:
    name: str
    old: Manifest  # what Helm compares with: the deployed revision, and what failed ones have left
    rendered: Manifest  # the new chart, with the user's post-renderer and without ours
    kept: tuple[Ref, ...] = ()  # CRDs whose `keep` annotation must stay
    keep_all: bool = False
    pinned: PinnedController | None = None
    successors: Mapping[Ref, Ref] = field(default_factory=dict)  # renames that the names do not reveal
    moved: Collection[Ref] = ()  # objects that a step before Helm copies to another namespace
    before_helm: Mapping[Ref, Obj] = field(default_factory=dict)  # objects as such steps will leave them

    @cached_property
    def adjustments(self) -> Adjustments:
        return Adjustments(
            release_namespace=self.old.namespace,
            keep_all=self.keep_all,
            kept=self.kept,
            controller=self.pinned,
            left_out=tuple(self._foreign_namespaces()),
            placeholders=tuple(placeholders.find(self.old, self.rendered)),
        )

    @cached_property
    def new(self) -> Manifest:
        """The new manifest as Helm will record it, after our post-renderer."""
        return replace(self.rendered, documents=adjusted(self.rendered.documents, self.adjustments))

    @cached_property
    def objects(self) -> list[ObjectPlan]:
        """The objects of the installed manifest, then the new ones."""
        cluster, new, plans = self.old.cluster, self.new, []
        for ref in self.old.refs:
            known = self.successors.get(ref)
            successor = known if known in new.refs else new.successor(ref, self.old.same)
            is_copy = successor is not None and ref in self.moved and successor.name == ref.name
            in_place = is_copy or (successor is not None and identity(successor) == identity(ref))
            plans.append(ObjectPlan(cluster, ref, self.old.obj(ref), successor, new.obj(successor), in_place))
        taken = {each.successor for each in plans}
        return [*plans, *(ObjectPlan(cluster, ref, None, ref, new.obj(ref)) for ref in new.refs if ref not in taken)]

    @property
    def added(self) -> list[Ref]:
        """The objects that are new to the release. Helm refuses one that exists without its ownership metadata."""
        return [ref for ref in self.rendered.refs if not self.old.same(ref)]

    @property
    def deleted(self) -> list[ObjectPlan]:
        """The live objects that Helm deletes, with or without a successor."""
        return [each for each in self.objects if each.action in ("rename", "delete") and each.found]

    @property
    def protected(self) -> list[Ref]:
        """The CRDs and Namespaces that Helm would delete, unless they are annotated first."""
        return self.old.dropped_by(self.rendered, (kinds.CRD.name, kinds.NAMESPACE.name))

    @property
    def is_empty(self) -> bool:
        how = self.adjustments.model_copy(update={"kept": ()})
        old, new = (replace(side, documents=adjusted(side.documents, how)) for side in (self.old, self.rendered))
        return old.refs.keys() == new.refs.keys() and all(old.whole(ref) == new.whole(ref) for ref in new.refs)

    def recreated(self, adopted: Collection[Ref] = ()) -> Iterator[Recreated]:
        """The objects of which the chart changes an immutable field."""
        for ref in self.rendered.of_kind(*immutable.FIELDS):
            recorded, wanted = self.old.obj(ref), self.rendered.whole(ref)
            found = self.before_helm.get(ref) or ((recorded or ref in adopted) and self.old.cluster.get(ref))
            if found and (fields := immutable.changed(found, wanted, recorded)):
                yield Recreated(before=declared(found), after=wanted, fields=tuple(fields))

    def manifest(self, documents: Sequence[Document]) -> Manifest:
        return replace(self.old, documents=documents)

    def _foreign_namespaces(self) -> Iterator[Ref]:
        """Existing Namespaces of others. Helm would refuse to adopt them, and `helm uninstall` would delete them."""
        for ref in (ref for ref in self.added if ref.kind == kinds.NAMESPACE):
            found = self.old.cluster.get(ref)
            owners = map(records.owner_of, filter(None, (found, self.before_helm.get(ref))))
            if found and (self.name, self.old.namespace) not in owners:
                yield ref
