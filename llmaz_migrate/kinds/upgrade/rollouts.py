"""The workloads of a release that an upgrade or its rollback changes with no hand-over, and so must wait for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Ref, dig


@dataclass(frozen=True)
class Rollouts:
    deployed: Manifest  # what a rollback goes to
    installed: Manifest  # the same, with what failed revisions have left
    rendered: Manifest
    handed_over: Collection[Ref]  # under the names of either version
    was_deployed: bool  # False after a failed first install

    @cached_property
    def new_pods(self) -> tuple[Ref, ...]:
        return tuple(self._with_other_pods(self.rendered, self.installed))

    @cached_property
    def of_failed_revisions(self) -> tuple[Ref, ...]:
        """Those whose pod template no deployed revision has had."""
        if not self.was_deployed:
            return tuple(self._in(self.installed))
        return tuple(self._with_other_pods(self.installed, self.deployed))

    @cached_property
    def forward(self) -> tuple[Ref, ...]:
        def changes(ref: Ref) -> bool:
            return not says_no_more(self.rendered.whole(ref)["spec"], dig(self.rendered.live.get(ref), "spec"))

        due = {*self.new_pods, *self.of_failed_revisions}
        return tuple(ref for ref in self._in(self.rendered) if ref in due or changes(ref))

    @cached_property
    def backward(self) -> tuple[Ref, ...]:
        touched = (ref for ref in self._in(self.deployed) if ref in self.forward or not self.rendered.same(ref))
        return tuple(filter(self.rendered.live.get, touched))

    @property
    def ready_of_degraded(self) -> dict[str, int]:
        every = map(self.rendered.live.get, sorted({*self.forward, *self.backward}))
        counts = {Ref.of(found): workloads.counts(found) for found in every if found}
        return {str(ref): each.ready for ref, each in counts.items() if each.ready < each.wanted}

    def _in(self, manifest: Manifest) -> Iterator[Ref]:
        return (ref for ref in manifest.refs if ref.kind in kinds.ROLLING and ref not in self.handed_over)

    def _with_other_pods(self, one: Manifest, other: Manifest) -> Iterator[Ref]:
        for ref in self._in(one):
            if dig(one.obj(ref), "spec", "template") != dig(other.obj(other.same(ref)), "spec", "template"):
                yield ref
