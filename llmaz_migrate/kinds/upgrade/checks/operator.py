"""Whether the operator that a move plan describes can be handed over to the chart's."""

from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.helm import checks
from llmaz_migrate.kinds.upgrade.bundle_survey import BundleSurvey
from llmaz_migrate.kinds.upgrade.checks import requirements
from llmaz_migrate.kinds.upgrade.operator_survey import OperatorSurvey
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot, Succession
from llmaz_migrate.kinds.upgrade.succession import document_for
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.room import spare_replicas


def check(survey: OperatorSurvey, snapshot: ReleaseSnapshot) -> Findings:
    if isinstance(survey, BundleSurvey):
        yield from _operator_stays(survey)
        yield from requirements.after_upgrade(survey)
        yield from () if snapshot.release else checks.other_driver(survey.controller)
    if snapshot.succession:
        yield from _succession(survey, snapshot.succession)


def _operator_stays(survey: BundleSurvey) -> Findings:
    name, switch = (
        survey.move_plan.operator.name,
        ".".join((*survey.request.under, survey.request.plan.bundled.switch)),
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


def _succession(survey: OperatorSurvey, succession: Succession) -> Findings:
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
    filled = secret and any({**(secret.get("data") or {}), **(secret.get("stringData") or {})}.values())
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
