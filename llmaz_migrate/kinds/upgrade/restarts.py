"""Which workloads an upgrade restarts."""

from collections.abc import Iterable, Iterator, Sequence

from llmaz_migrate.kinds.upgrade.plan import Blueprint, ReleasePlan, Restart
from llmaz_migrate.kinds.upgrade.snapshot import RestartCause, Restarting
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, is_terminating
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.operators.census import Workload
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.manifest import Manifest
from llmaz_migrate.text import paths
from llmaz_migrate.values.release_values import Overrides


def cause_of(restart: Restart) -> RestartCause:
    fields = restart.model_dump(include={"workload", "unless_owned_by", "unless_set", "templates"})
    return RestartCause(text=restart.cause, instead=restart.fixed_in, **fields)


def avoiding(live: Live, path: Sequence[ReleasePlan], under: paths.Path) -> Overrides:
    """The values that prevent the restart of a live workload."""
    avoidable = ((each, each.avoid) for plan in path for each in plan.restarts if each.avoid)
    needed = (avoid for each, avoid in avoidable if exposed(live, [cause_of(each)]))
    return {under + paths.split(avoid.value): avoid.text for avoid in needed}


def causes(path: Sequence[ReleasePlan], target: ReleasePlan, diff: ReleaseDiff) -> tuple[RestartCause, ...]:
    """Judged by the rendered manifest, since the user's values may override the one that avoids a restart."""
    postponed = (restart for restart in target.restarts if _avoided(restart, diff.old))
    # The owner's restart is in the past, so it does not cover these workloads.
    due = [restart.model_copy(update={"unless_owned_by": None}) for restart in postponed]
    due += (each for plan in path for each in plan.restarts if each.is_due(target.number))
    return (
        *(each for blueprint in target.blueprints for each in _rebuilt(blueprint, diff)),
        *(cause_of(restart) for restart in due if not _avoided(restart, diff.rendered)),
    )


def exposed(live: Live, causes: Iterable[RestartCause]) -> tuple[Restarting, ...]:
    """The workloads that restart, each with the last of its causes."""
    hit = ((obj, cause) for cause in causes for obj in _running(live, cause.workload) if not _is_exempt(obj, cause))
    last = {Ref.of(obj): (dig(obj, "spec", "replicas", default=1), cause.text) for obj, cause in hit}
    return tuple(Restarting(ref=ref, replicas=replicas, cause=text) for ref, (replicas, text) in last.items())


def _is_exempt(obj: Obj, cause: RestartCause) -> bool:
    if cause.named_by:
        name = dig(obj, *cause.named_by.split("."))
        return not (name == cause.name if name else cause.is_default)
    if cause.unless_owned_by in {owner["kind"] for owner in dig(obj, "metadata", "ownerReferences", default=[])}:
        return True
    named = (dig(obj, *path.split(".")) for path in cause.templates)
    templates = [each for each in named if each is not None] or [obj]
    return bool(cause.unless_set and all(dig(each, *cause.unless_set.split(".")) for each in templates))


def _avoided(restart: Restart, manifest: Manifest) -> bool:
    config_maps = map(manifest.obj, manifest.of_kind(kinds.CONFIG_MAP))
    texts = (str(text) for obj in config_maps for text in dig(obj, "data", default={}).values())
    return bool(restart.avoid and any(restart.avoid.text in text.splitlines() for text in texts))


def _rebuilt(blueprint: Blueprint, diff: ReleaseDiff) -> Iterator[RestartCause]:
    for name in (ref.name for ref in diff.rendered.refs if ref.kind.name == blueprint.kind and _changes(diff, ref)):
        yield RestartCause(
            workload=blueprint.workload,
            text=f"the chart changes the {blueprint.kind} {name}, from which its pods are built",
            named_by=blueprint.named_by,
            name=name,
            is_default=name == blueprint.default,
        )


def _changes(diff: ReleaseDiff, ref: Ref) -> bool:
    spec = dig(diff.rendered.obj(ref), "spec")
    if recorded := diff.old.obj(ref):
        return bool(recorded.get("spec") != spec)
    found = diff.old.cluster.get(ref)
    return found is not None and not is_subset(spec, found.get("spec"))


def _running(live: Live, workload: Workload) -> Iterator[Obj]:
    kind = Kind(workload.api_version, workload.kind)
    found = find_if_served(live, kind, labels=workload.labels)
    return (obj for obj in found if dig(obj, "spec", "replicas") != 0 and not is_terminating(obj))
