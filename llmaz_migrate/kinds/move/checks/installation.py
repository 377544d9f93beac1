"""Whether the installation is one that can be moved."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.handover import health
from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.checks import history, other_driver
from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.steps.hand_over import hand_over
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.images import Image, parse_version
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.pods import live_pods, selects_any, template_of
from llmaz_migrate.model.rbac import bindings
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.operators.copies import main_container
from llmaz_migrate.operators.installation import Side

# A move's revision differs by a few names and labels, and our compression from Helm's by a few percent.
_WORTH_MEASURING = records.SECRET_LIMIT * 0.9


def version(subject: Subject) -> Findings:
    name, controller = subject.snapshot.operator, subject.snapshot.original.controller
    if not (wanted := subject.plan.applies_to.get(name)):
        return
    stated = parse_version(str(subject.parameters.get("operator-version", "")))
    # Charts and labels can be wrong, so the pods' images count. With no pod, the image that the next one would run.
    pods = live_pods(subject.live, Ref.of(controller)) or [template_of(controller)]
    for image in dict.fromkeys(main_container(pod["spec"], subject.plan.operator.container)["image"] for pod in pods):
        running = parse_version(Image.parse(image).tag) or stated
        if running is None:
            yield error(
                "unknown-version",
                f"The image {image} does not show which version of {name} it is.",
                "State it: --set operator-version=VERSION",
            )
        elif not SpecifierSet(wanted).contains(running, prereleases=True):
            yield error(
                "unsupported-version",
                f"{name} {running} is running, and this plan is for {wanted}.",
                f"Upgrade {name} first.",
            )


def copies(subject: Subject) -> Findings:
    if len(subject.copies) > 1:
        yield error(
            "second-copy",
            f"There are {len(subject.copies)} copies of {subject.snapshot.operator}: {some(subject.copies)}.",
            "Delete the ones that are not in use.",
        )


def working(subject: Subject) -> Findings:
    """A fault that predates the run would look like the move's, and a rollback could not finish."""
    live, snapshot, side = subject.live, subject.snapshot, subject.snapshot.original
    shared = list(health.separation(live, side))
    yield from (replace(finding, severity="warning") for finding in shared)
    # With another pod behind the Service, a request through it may reach either.
    for fault in health.serving(live, side, None if shared else snapshot.probe):
        # A probe that RBAC refused shows nothing, and the permission check reports it.
        if all(live.allowed(Permission("create", "", what, side.namespace)) for what in ("pods", "pods/proxy")):
            cause = f"{snapshot.operator} is already broken in {side.namespace}. {fault.cause}"
            yield error("already-broken", cause, f"Fix it first. {fault.remedy}")


def autoscalers(subject: Subject) -> Findings:
    old, new = subject.snapshot.original, subject.snapshot.moved
    for member in old.of_kind(*AUTOSCALERS):
        yield warning(
            "autoscaler",
            f"{member.ref} is deleted during the move, and recreated in {new.namespace}. "
            f"Until then the operator stays at {counted(old.replicas, 'replica')}.",
            "If the load may need more, raise its minimum first.",
        )


def budgets(subject: Subject) -> Findings:
    old, new = subject.snapshot.original, subject.snapshot.moved
    for ref in _budgets_over(subject.live, old):
        yield warning(
            "disruption-budget",
            f"{ref} covers the operator's pods. It is not moved, and it does not block scaling them to 0.",
            f"Recreate it in {new.namespace} afterwards.",
        )
    for ref in _budgets_over(subject.live, new):
        yield warning(
            "disruption-budget",
            f"{ref} would count the new pods as its own.",
            "Narrow its selector, unless it is meant for them.",
        )


def _budgets_over(live: Live, side: Side) -> Iterator[Ref]:
    for budget in live.find(kinds.DISRUPTION_BUDGET, side.namespace):
        if selects_any(budget, [template_of(side.controller)]) and not side.member(Ref.of(budget)):
            yield Ref.of(budget)


def owners(move: Move, live: Live) -> Findings:
    source = move.source
    members = (live.get(member.ref) for member in reversed(source.members) if not member.stays)
    objects: list[Obj] = [found for found in members if found]
    if move.forward:  # a rollback restores what Git has for these, unless the copy was adopted too
        objects += [*source.webhook_configs(live), *bindings(live, source.account)]
    change = (
        f"move {move.snapshot.operator} from {source.namespace} to {move.target.namespace}, "
        "with every Service reference and binding subject that names it"
    )
    return check_owners(live, objects, change)


def helm_release(subject: Subject) -> Findings:
    snapshot = subject.snapshot
    if release := snapshot.release:
        yield from history(subject.live, release)
        yield from _record_size(subject, release)
    elif storage.unreadable():
        yield from other_driver(snapshot.original.controller)
    elif owner := records.owner_of(snapshot.original.controller):
        yield warning(
            "helm-no-record",
            f"{snapshot.original.deployment} is annotated as part of the release {owner[0]}, of which {owner[1]} has "
            "no release Secret, nor a ConfigMap that you may list. No revision is added, so whatever installs "
            "it does not learn of the move.",
            f"Set the namespace {snapshot.moved.namespace} there before it runs again.",
        )


def _record_size(subject: Subject, release: records.ReleaseRef) -> Findings:
    if not (deployed := records.deployed(records.find_history(subject.live, release.name, release.namespace))):
        return
    kind, stored = deployed.ref.kind, dig(subject.live.get(deployed.ref), "data", "release", default="")
    if isinstance(stored, str) and len(stored) * (3 / 4 if kind == kinds.SECRET else 1) < _WORTH_MEASURING:
        return
    moves = subject.move, replace(subject.move, direction="backward")
    for action in (action for move in moves for action in hand_over(move, subject.live)):
        record = dig(action.after, "data", "release") if isinstance(action, Change) else None
        if isinstance(record, records.Record) and len(record.packed) > records.SECRET_LIMIT:
            yield error(
                "helm-record-too-large",
                f"The Helm revision for this move or its rollback takes {len(record.packed):,} bytes; "
                f"a {kind.name} holds 1 MiB.",
                "Upgrade the release with smaller values, or with unused parts of the chart disabled.",
            )
            return
