"""Whether the chart, as it renders with these values, can replace the installed one without harm."""

from collections.abc import Iterator

from llmaz_migrate.crds.folder import conform
from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.helm import checks
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.upgrade.checks import hooks, losses, requirements
from llmaz_migrate.kinds.upgrade.losses import Losses
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot, Succession
from llmaz_migrate.kinds.upgrade.succession import document_for
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Kind, Ref, dig, name_of
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators import gitops
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.room import spare_replicas

RESTART_CARE = "Give a model with one replica a second one first, or choose a quiet hour."


def check(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    for said in snapshot.warnings:
        yield warning("values", said, "To change a value, add -f FILE, or -- --set KEY=VALUE.")
    yield from gitops.check(survey.live, filter(None, (survey.controller, survey.operator)), git_change(snapshot))
    if snapshot.release:
        yield from checks.history(survey.live, snapshot.release.name, snapshot.release.namespace)
        if not survey.record.release:  # never deployed, so there is nothing to compare the chart with
            return
    else:
        yield from checks.other_driver(survey.controller)
    yield from _operator_stays(survey)
    yield from _deletions(survey, snapshot)
    yield from _kinds(survey)
    yield from _others_crds(survey, snapshot)
    yield from requirements.after_upgrade(survey)
    yield from hooks.check(survey)
    yield from losses.check(Losses(survey, snapshot))
    if snapshot.succession:
        yield from _succession(survey, snapshot.succession)
    yield from not_handed_over(snapshot)
    if snapshot.restarts:
        models = f"{counted(len(snapshot.restarts), 'model')}: {some(each.ref for each in snapshot.restarts)}"
        if snapshot.allow_restarts:
            yield warning("restarts", f"This upgrade restarts {models}.", RESTART_CARE)
        else:
            yield error("restarts", f"This upgrade restarts {models}.", f"{RESTART_CARE} Then add --allow-restarts.")


def not_handed_over(snapshot: ReleaseSnapshot) -> Findings:
    for why in snapshot.rolled:
        yield warning(
            "no-hand-over",
            f"{why} Its requests may be refused for a moment, and it has no leader until its Lease runs out.",
            "Remove the cause, or choose a quiet hour.",
        )
    for each in (each for each in snapshot.controllers if each.new_paths):
        yield warning(
            "new-webhook",
            f"Only the later chart calls {each.operator} at {some(each.new_paths)}. Its stand-in runs the earlier "
            "version, so those requests fail for a few seconds around Helm's run.",
            "Choose a time when nobody writes the objects that this webhook sees.",
        )


def git_change(snapshot: ReleaseSnapshot) -> str:
    settings = f", and set {', '.join(snapshot.settings)}" if snapshot.settings else ""
    return (
        f"change the chart's version to {snapshot.chart.version}, rewrite its values with "
        f"`llmaz-migrate values FILE --to v{snapshot.path[-1]} --write`{settings}"
    )


def _operator_stays(survey: UpgradeSurvey) -> Findings:
    name, switch = (
        survey.move_plan.operator.name,
        ".".join((*survey.request.under, survey.request.plan.operator.switch)),
    )
    if survey.operator and not survey.successor:
        yield error(
            "operator-dropped",
            f"With these values the chart renders no {name}, so Helm would remove {Ref.of(survey.operator)}.",
            f"Set {switch} to true.",
        )
    elif survey.successor and survey.strangers:
        yield error(
            "operator-doubled",
            f"The chart renders {name}, and {some(survey.strangers)} runs already, outside the release.",
            f"Set {switch} to false.",
        )


def _deletions(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    live = survey.live
    left_by_move = snapshot.move.snapshot.original.namespace if snapshot.move else None
    crds = {Ref.of(crd): crd for crd in live.find(kinds.CRD)}
    still_brought = {name_of(document.obj) for document in survey.rendering.crds}
    for ref in survey.dropped():
        if (crd := crds.get(ref)) and ref.name not in still_brought:
            spec = crd["spec"]
            served = [version["name"] for version in spec["versions"] if version["served"]]
            if served and (number := live.count(Kind(f"{spec['group']}/{served[0]}", spec["names"]["kind"]))):
                yield error(
                    "crd-dropped",
                    f"The chart no longer renders {ref}, which holds {counted(number, 'object')}.",
                    "Turn on the part of the chart that renders it. With this check skipped, the CRD is kept.",
                )
        elif ref.kind == kinds.NAMESPACE and ref.name != left_by_move and (others := list(_contents(survey, ref))):
            yield error(
                "namespace-dropped",
                f"The chart no longer renders {ref}, which holds {some(others)}.",
                "Move those elsewhere. With this check skipped, the namespace is kept.",
            )


def _contents(survey: UpgradeSurvey, namespace: Ref) -> Iterator[str]:
    """What neither the release nor the cluster has put there."""
    objects, unreadable = survey.live.contents(namespace.name)
    yield from (f"{what} (not listed)" for what in unreadable)
    for obj in objects:
        derived = dig(obj, "metadata", "ownerReferences") or obj["kind"] in ("Endpoints", kinds.LEASE.name)
        if not (
            derived
            or (obj["kind"], name_of(obj)) in kinds.IN_EVERY_NAMESPACE
            or owner_of(obj) == owner_of(survey.controller)
        ):
            yield f"{obj['kind']} {name_of(obj)}"


def _kinds(survey: UpgradeSurvey) -> Findings:
    brought = {
        (dig(each.obj, "spec", "group"), dig(each.obj, "spec", "names", "kind")) for each in survey.rendering.crds
    }
    used = dict.fromkeys(document.ref("").kind for document in survey.rendering.documents)
    if unknown := [kind for kind in used if (kind.group, kind.name) not in brought and not survey.live.serves(kind)]:
        yield error(
            "unknown-kind",
            f"The chart renders {some(f'{kind.name} ({kind.api_version})' for kind in unknown)}, "
            "which the cluster does not serve.",
            "Install those CRDs, or turn off that part of the chart in your values.",
        )


def _others_crds(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    others = (each for each in survey.rendering.crds if name_of(each.obj) not in snapshot.crds)
    found = ((survey.live.get(each.ref("")), each) for each in others)
    if differing := [name_of(crd) for crd, brought in found if crd and any(conform(crd, brought, ""))]:
        yield warning(
            "crd-shared",
            f"A subchart brings other versions of {some(differing)}. They did not come with this release, so they "
            "are left as they are.",
            "Compare them with the output of `helm show crds`, and upgrade them if the subchart needs that.",
        )


def _succession(survey: UpgradeSurvey, succession: Succession) -> Findings:
    live, name, resting = survey.live, succession.operator, succession.resting
    if not (survey.operator and survey.successor):
        return
    running = RunningNow(Ref.of(survey.operator))
    if (verdict := running.check(live, 0)).state != "done" or not resting.replicas:
        yield error(
            "not-serving",
            f"{running.deployment} does not serve: {verdict.detail or 'it has no replica'}.",
            f"Look at its pods: kubectl --namespace {running.deployment.namespace} describe pods",
        )
    certificate, documents = resting.certificate, survey.rendering.documents
    secret = certificate and document_for(documents, certificate, survey.namespace)
    filled = secret and (secret.get("data") or secret.get("stringData"))
    mounted = not certificate or (certificate.kind, certificate.name) in read_by(survey.successor.obj["spec"])
    removed = certificate and not secret and document_for(survey.recorded, certificate, survey.namespace)
    if filled or removed or not mounted or succession.after.selectors.keys() != succession.before.selectors.keys():
        yield error(
            "webhook-changed",
            f"With these values the chart gives {name} another webhook Service or certificate.",
            "Upgrade with the Service and the certificate as they are, and change them afterwards.",
        )
    if not succession.after.replicas:
        yield error("operator-dropped", f"With these values {name} has no replica.", "Give it at least one.")
    spare = spare_replicas(live, survey.operator) if succession.stand_in else None
    if spare is not None and spare < resting.replicas:
        yield error(
            "no-room",
            f"A stand-in for {name} needs room for {counted(resting.replicas, 'more pod')}; {spare} would fit.",
            "Free some room or add a node. If an autoscaler will add one, skip this check.",
        )
