"""The workloads that an upgrade or its rollback changes with no hand-over, and so must wait for."""

from collections.abc import Collection

from pydantic import Field

from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Ref, dig
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import Manifest

_TEMPLATE = ("spec", "template")


class Rollouts(Frozen):
    forward: tuple[Ref, ...] = ()
    backward: tuple[Ref, ...] = ()
    ready_before: dict[str, int] = Field(default_factory=dict)
    """For each workload that had unready pods when the run began, how many were ready."""
    never_deployed: tuple[Ref, ...] = ()
    """The workloads whose pod template is from a failed revision. All their pods must become ready."""
    new_pods: tuple[Ref, ...] = ()
    """The existing workloads that get a new pod template."""


def find(diff: ReleaseDiff, deployed: Manifest, was_deployed: bool, handed_over: Collection[Ref]) -> Rollouts:
    """`deployed` is what a rollback restores. `was_deployed` is False after a failed first install."""
    old, new, live = diff.old, diff.rendered, diff.old.cluster

    def own(manifest: Manifest) -> list[Ref]:
        return [ref for ref in manifest.of_kind(*ROLLING) if ref not in handed_over]

    def with_other_pods(one: Manifest, other: Manifest) -> list[Ref]:
        return [ref for ref in own(one) if dig(one.obj(ref), *_TEMPLATE) != dig(other.obj(ref), *_TEMPLATE)]

    new_pods, failed = with_other_pods(new, old), with_other_pods(old, deployed) if was_deployed else own(old)
    drifted = [ref for ref in own(new) if not is_subset(new.whole(ref)["spec"], dig(live.get(ref), "spec"))]
    forward = [ref for ref in own(new) if ref in (*new_pods, *failed, *drifted)]
    backward = [ref for ref in own(deployed) if (ref in forward or not new.same(ref)) and live.get(ref)]
    counts = {ref: workloads.counts(found) for ref in sorted({*forward, *backward}) if (found := live.get(ref))}
    return Rollouts(
        forward=tuple(forward),
        backward=tuple(backward),
        ready_before={str(ref): each.ready for ref, each in counts.items() if each.ready < each.wanted},
        never_deployed=tuple(ref for ref in failed if ref.kind != kinds.DAEMON_SET),
        new_pods=tuple(filter(old.same, new_pods)),
    )
