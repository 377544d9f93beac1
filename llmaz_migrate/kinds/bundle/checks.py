"""The extra checks for a bundled operator and for its product."""

import shlex
from collections.abc import Iterator

import yaml

from llmaz_migrate.catalog.loader import DEFAULT_PRODUCT
from llmaz_migrate.handover.gates.pods import RunningNow
from llmaz_migrate.helm import checks
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.bundle import product
from llmaz_migrate.kinds.bundle.operator import Operator
from llmaz_migrate.kinds.bundle.snapshot import BundleSnapshot
from llmaz_migrate.kinds.bundle.survey import Bundle
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.kinds.upgrade.inventory import is_standalone
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, Requirement, release_plans
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.operators.room import spare_replicas
from llmaz_migrate.text.plain import load_plain


def of_product(bundle: Bundle, survey: Survey, snapshot: BundleSnapshot) -> Findings:
    yield from _operator_stays(bundle)
    yield from _requirements_after_upgrade(survey)
    yield from () if snapshot.release else checks.other_driver(bundle.controller)
    left_by_move = snapshot.move.snapshot.original.namespace if snapshot.move else None
    for ref in (ref for ref in survey.diff.protected if ref.kind == kinds.NAMESPACE and ref.name != left_by_move):
        if others := list(_contents(survey, ref)):
            yield error(
                "namespace-dropped",
                f"The chart no longer renders {ref}, which holds {some(others)}.",
                "Move those elsewhere. With this check skipped, the namespace is kept.",
            )


def stricter(finding: Finding) -> Finding:
    """Makes crd-dropped an error: no version of the product drops a CRD, so the values must have."""
    remedy = "Turn on the part of the chart that renders it. With this check skipped, the CRD is kept."
    return error(finding.code, finding.cause, remedy) if finding.code == "crd-dropped" else finding


def not_synced_since(plan: ReleasePlan, snapshot: BundleSnapshot, live: Live) -> Findings:
    """Before the rollback of a run that only prepared the cluster."""
    if (version := product.installed_version(live, release_plans(DEFAULT_PRODUCT))) and version >= plan.number:
        yield error(
            "image-changed",
            f"{plan.release.product} is at v{version} by now, and this run prepared v{snapshot.upgrade.versions[0]} "
            "for it. A rollback would undo that while the new chart runs.",
            "Roll back in Git instead. To move the operator first: llmaz-migrate apply --to-namespace NS",
        )


def of_operator(operator: Operator, survey: Survey, upgrade: ControllerUpgrade) -> Findings:
    live, name, side, diff = survey.live, upgrade.name, upgrade.described, survey.diff
    assert operator.deployment and side
    running = RunningNow(Ref.of(operator.deployment))
    if (verdict := running.check(live, 0)).state != "done" or not side.replicas:
        yield error(
            "not-serving",
            f"{running.deployment} is unavailable: {verdict.detail or 'it has no replica'}.",
            f"Look at its pods: kubectl --namespace {running.deployment.namespace} describe pods",
        )
    certificate, secret = side.certificate, diff.rendered.obj(side.certificate)
    is_filled = secret and any({**(secret.get("data") or {}), **(secret.get("stringData") or {})}.values())
    read = read_by(diff.rendered.whole(upgrade.after.deployment)["spec"])
    is_mounted = not certificate or (certificate.kind, certificate.name) in read
    is_removed = not secret and diff.old.obj(certificate)
    if is_filled or is_removed or not is_mounted or upgrade.after.selectors.keys() != upgrade.before.selectors.keys():
        yield error(
            "webhook-changed",
            f"With these values the chart gives {name} another webhook Service or certificate.",
            "Upgrade with the Service and the certificate as they are, and change them afterwards.",
        )
    if not upgrade.after.replicas:
        yield error("operator-dropped", f"With these values {name} has no replica.", "Give it at least one.")
    spare = spare_replicas(live, operator.deployment) if upgrade.is_held else None
    if spare is not None and spare < side.replicas:
        yield error(
            "no-room",
            f"The hand-over of {name} needs room for {counted(side.replicas, 'more pod')}; {spare} would fit.",
            "Free some room or add a node. If an autoscaler will add one, skip this check.",
        )


def _operator_stays(bundle: Bundle) -> Findings:
    operator, request = bundle.operator, bundle.survey.request
    name, switch = operator.plan.operator.name, ".".join((*request.under, request.plan.bundled.switch))
    if operator.deployment and not operator.successor:
        yield error(
            "operator-dropped",
            f"With these values the chart renders no {name}, so Helm would remove {Ref.of(operator.deployment)}.",
            f"Set {switch} to true.",
        )
    elif operator.successor and bundle.foreign_operators:
        yield error(
            "operator-doubled",
            f"The chart renders {name}, and {some(bundle.foreign_operators)} runs already, outside the release.",
            f"Set {switch} to false.",
        )


def _contents(survey: Survey, namespace: Ref) -> Iterator[str]:
    """The objects in the namespace that neither the release nor Kubernetes has created."""
    objects, unreadable = survey.live.contents(namespace.name)
    yield from (f"{what} (not listed)" for what in unreadable)
    for obj in filter(is_standalone, objects):
        if obj["kind"] != kinds.LEASE.name and owner_of(obj) != survey.installed.key:
            yield f"{obj['kind']} {name_of(obj)}"


def unmet_requirements(live: Live, release: str | None) -> Findings:
    plans = release_plans(DEFAULT_PRODUCT)
    try:
        version = product.installed_version(live, plans, release)
        for plan in (plan for plan in plans if plan.number == version):
            for required in plan.requires:
                yield from _unmet(live, plan, required, live.get(_ref(required)), "is")
    except Forbidden as refusal:
        cause = f"Whether {plans[-1].release.product} has its configuration is not known: {refusal.message}"
        yield warning("unchecked", cause, "Run this as a user who may read that.")


def _requirements_after_upgrade(survey: Survey) -> Findings:
    plan, new = survey.request.plan, survey.diff.rendered
    for required in plan.requires:
        ref = _ref(required)
        stays = None if survey.diff.old.same(ref) else survey.live.get(ref)
        yield from _unmet(survey.live, plan, required, new.obj(ref) or stays, "would be")


def _ref(required: Requirement) -> Ref:
    return kinds.CONFIG_MAP.ref(required.config_map, required.namespace)


def _unmet(live: Live, plan: ReleasePlan, required: Requirement, found: Obj | None, verb: str) -> Findings:
    ref, text = _ref(required), dig(found, "data", required.key)
    if text is not None and _is_mapping(str(text)):
        return
    if found:
        fault = f"{required.key} in it {verb} {'missing' if text is None else 'not a YAML mapping'}"
        remedy = f"Give {required.key} a text such as: {required.example}"
    else:
        fault = f"it {verb} missing"
        create = ["kubectl", "create", "configmap", ref.name, f"--namespace={ref.namespace}"]
        commands = [[*create, f"--from-literal={required.key}={required.example}"]]
        if not live.get(kinds.NAMESPACE.ref(ref.namespace)):
            commands.insert(0, ["kubectl", "create", "namespace", ref.namespace])
        remedy = "\n".join(["Create it there. The chart's values do not affect it.", *map(shlex.join, commands)])
    product = f"{plan.release.product} v{plan.number}"
    yield error("config-missing", f"{product} reads only {ref}, and {fault}. {required.otherwise}", remedy)


def _is_mapping(text: str) -> bool:
    try:
        return isinstance(load_plain(text), dict | None)
    except yaml.YAMLError:
        return False
