"""What a release must find in the cluster to do its job, though its pods are Ready without it."""

import shlex

import yaml

from llmaz_migrate.catalog.loader import DEFAULT_PRODUCT
from llmaz_migrate.kinds.bundle import product
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, Requirement, release_plans
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.text.plain import load_plain


def of_installed(live: Live, release: str | None) -> Findings:
    plans = release_plans(DEFAULT_PRODUCT)
    try:
        version = product.installed_version(live, plans, release)
        for plan in (plan for plan in plans if plan.number == version):
            for required in plan.requires:
                yield from _unmet(live, plan, required, live.get(_ref(required)), "is")
    except Forbidden as refusal:
        cause = f"Whether {plans[-1].release.product} has its configuration is not known: {refusal.message}"
        yield warning("unchecked", cause, "Run this as a user who may read that.")


def after_upgrade(survey: Survey) -> Findings:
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
        fault = f"{required.key} in it {verb} {'missing' if text is None else 'no YAML mapping'}"
        remedy = f"Give {required.key} a text such as: {required.example}"
    else:
        fault = f"it {verb} missing"
        create = ["kubectl", "create", "configmap", ref.name, f"--namespace={ref.namespace}"]
        commands = [[*create, f"--from-literal={required.key}={required.example}"]]
        if not live.get(kinds.NAMESPACE.ref(ref.namespace)):
            commands.insert(0, ["kubectl", "create", "namespace", ref.namespace])
        remedy = "\n".join(["Create it there. The chart's values do not reach it.", *map(shlex.join, commands)])
    product = f"{plan.release.product} v{plan.number}"
    yield error("config-missing", f"{product} reads {ref} and no other, and {fault}. {required.otherwise}", remedy)


def _is_mapping(text: str) -> bool:
    try:
        return isinstance(load_plain(text), dict | None)
    except yaml.YAMLError:
        return False
