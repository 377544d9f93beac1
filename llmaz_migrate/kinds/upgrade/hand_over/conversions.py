"""The CRD versions that only one version of a controller can convert. They are served while its pods are called."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from llmaz_migrate.crds import stored
from llmaz_migrate.crds.versions import Versions, has_webhook, without_schemas
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.patches import merged
from llmaz_migrate.release.crd_changes import VersionChange


@dataclass(frozen=True)
class Conversions:
    changes: Sequence[VersionChange]
    forward: bool
    wanted: Callable[[Live, str], Obj | None] | None  # None to undo a hand-over, which needs no chart

    def undoing(self, forward: bool) -> "Conversions":
        return replace(self, forward=not forward, wanted=None)

    @property
    def gaining(self) -> list[str]:
        return [each.name for each in self.changes if self._gains(each)]

    @property
    def losing(self) -> list[str]:
        """A CRD that also gains a version counts as gaining: the new pods convert it."""
        return [each.name for each in self.changes if self._loses(each) and not self._gains(each)]

    def withheld(self, live: Live) -> list[str]:
        """The API versions that are yet to be served."""
        return sorted({f"{name.partition('.')[2]}/{each}" for name, due in self._due(live).items() for each in due})

    def gain(self, live: Live, ca_bundle: str) -> Iterator[Change]:
        """`ca_bundle` is a live one. The chart may generate another CA each time that it is rendered."""
        due = self._due(live)
        for change in (each for each in self.changes if each.name in due):
            if not (found := live.get(kinds.CRD.ref(change.name))):
                continue
            if self.wanted and (wanted := self.wanted(live, change.name)):
                trusted = {"conversion": {"webhook": {"clientConfig": {"caBundle": ca_bundle}}}} if ca_bundle else {}
                yield from stored.start_converting(found, merged(wanted, {"spec": trusted}))
            else:
                yield from stored.serve_only(found, {*Versions.of(found).served, *due[change.name]}, converts=True)

    def lose(self, live: Live) -> Iterator[Change]:
        for change in filter(self._loses, self.changes):
            served, converts = self._target(change).served, change.converts[self.forward]
            outline = without_schemas(live, change.name)
            is_due = outline and any(stored.serve_only(outline, served, converts))
            if is_due and (found := live.get(kinds.CRD.ref(change.name))):
                yield from stored.serve_only(found, served, converts)

    def end_webhooks(self, live: Live, *, with_versions: bool) -> Iterator[Change]:
        """`lose`, for the CRDs whose conversion webhook ends. Unless `with_versions`, only for those that keep all."""
        ending = [each for each in self.changes if self._ends(each) and (with_versions or not self._is_less(each))]
        return replace(self, changes=ending).lose(live)

    def _due(self, live: Live) -> dict[str, set[str]]:
        """By CRD that lacks a version or its conversion webhook, the versions that it does not serve."""
        gaining = ((each, without_schemas(live, each.name)) for each in self.changes if self._gains(each))
        pairs = ((crd, {*self._target(each).served} - {*Versions.of(crd).served}) for each, crd in gaining if crd)
        return {crd["metadata"]["name"]: due for crd, due in pairs if due or not has_webhook(crd)}

    def _gains(self, change: VersionChange) -> bool:
        source, target = self._source(change), self._target(change)
        is_more = {*target.served} - {*source.served} or not change.converts[not self.forward]
        return bool(change.converts[self.forward] and len(target.served) > 1 and is_more)

    def _loses(self, change: VersionChange) -> bool:
        return self._is_less(change) or self._ends(change)

    def _is_less(self, change: VersionChange) -> bool:
        return bool({*self._source(change).served} - {*self._target(change).served})

    def _ends(self, change: VersionChange) -> bool:
        return change.converts[not self.forward] > change.converts[self.forward]

    def _source(self, change: VersionChange) -> Versions:
        return change.before if self.forward else change.after

    def _target(self, change: VersionChange) -> Versions:
        return change.after if self.forward else change.before
