"""For `validate`: checks a plan file's references to itself, to other plans and to this tool.

The models do not check these, since a plan in a journal must load even if what it refers to has changed.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from packaging.version import Version

from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import TIMINGS
from llmaz_migrate.catalog.plan import Advice, Plan, placeholders
from llmaz_migrate.errors import BadInput
from llmaz_migrate.kinds.config.plan import ConfigPlan
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.separate.plan import SeparatePlan
from llmaz_migrate.kinds.upgrade import cases
from llmaz_migrate.kinds.upgrade.actions.action import PlanAction
from llmaz_migrate.kinds.upgrade.plan import ProductPlan, ReleasePlan
from llmaz_migrate.model.words import counted, suggest
from llmaz_migrate.text import lookalikes

_Where = tuple[str | int, ...]
_Faults = Iterator[tuple[_Where, str]]
_OF_RELEASE = ("release", "release-namespace")


def load_checked(name_or_path: str, check_codes: Collection[str]) -> Plan:
    document = loader.read(name_or_path)
    plan = loader.from_document(document)
    faults = chain(_lookalikes(document.data, ()), _faults(plan, loader.known_plans(), check_codes))
    said = (f"{document.source}:{document.line(*at)}: {'.'.join(map(str, at))}: {cause}" for at, cause in faults)
    if listed := loader.listed(said):
        raise document.refusal(listed, loader.CORRECT_THE_PLAN)
    return plan


def summary(plan: Plan) -> str:
    """What was checked in a product's plan. Empty for any other kind."""
    if not isinstance(plan, ProductPlan):
        return ""
    ran = sum(len(each.cases.fires) + len(each.cases.passes) for each in plan.actions if each.cases)
    counts = counted(len(plan.versions), "version"), counted(len(plan.actions), "action"), counted(ran, "case")
    return f"{plan.name} is a valid plan of the kind product: {', '.join(counts)}."


def _faults(plan: Plan, built_in: list[Plan], check_codes: Collection[str]) -> _Faults:
    releases = [other for other in built_in if isinstance(other, ReleasePlan)]
    products = {other.release.product for other in releases}
    if isinstance(plan, ProductPlan):
        yield from _product(plan)
    for code in plan.remedies:
        yield from _one_of(code, check_codes, ("remedies", code), "the code of a check")
    yield from _parameters(plan, built_in)
    if isinstance(plan, MovePlan) and plan.operator.name and plan.operator.name not in plan.applies_to:
        for product in plan.applies_to.keys() - products:
            yield from _one_of(product, [plan.operator.name], ("applies_to", product), "the operator's name")
    if isinstance(plan, ReleasePlan):
        for product in plan.applies_to:
            yield from _one_of(product, [plan.release.product], ("applies_to", product), "the release's product")
    found = ["from-namespace"] if isinstance(plan, MovePlan) else []
    for index, advice in enumerate(plan.afterwards):
        names = [*plan.all_parameters, *found, *(() if advice.when == "no-helm" else _OF_RELEASE)]
        yield from _advice(advice, names, ("afterwards", index))
        for product in advice.bundled_with:
            yield from _one_of(product, products, ("afterwards", index, "bundled_with"), "a product that has plans")
    if isinstance(plan, MovePlan) and not (plan.operator.deployment or "deployment" in plan.parameters):
        yield ("operator",), "it needs `deployment` here, or a parameter of that name."
    if isinstance(plan, SeparatePlan):
        yield from _move_plan(plan.operator_plan, ("operator_plan",), needs_labels=True)
    if isinstance(plan, ConfigPlan):
        own = [other for other in releases if other.release.product in plan.applies_to]
        known = [key for other in own for key in other.values.known]
        yield from _key(plan.config.value, known, ("config", "value"), "the chart's values")
    if isinstance(plan, ReleasePlan):
        yield from _release(plan, [other for other in releases if other.release.product == plan.release.product])


def _parameters(plan: Plan, built_in: list[Plan]) -> _Faults:
    expected = {name: each for other in built_in if other.kind == plan.kind for name, each in other.parameters.items()}
    texts = [text for advice in plan.afterwards for text in (advice.text, *advice.command)]
    used = {*expected, *TIMINGS, *(name for text in texts for name in placeholders(text))}
    settings = plan.config.settings if isinstance(plan, ConfigPlan) else {}
    for name, parameter in plan.all_parameters.items():
        where, declared = ("parameters", name), plan.parameters.get(name, parameter)
        if name in settings:
            continue
        if name not in used and (meant := suggest(name, used - plan.all_parameters.keys())):
            yield where, f"nothing reads this parameter.{meant}"
        if name in expected and parameter.type in ("boolean", "seconds") and parameter.type != expected[name].type:
            yield (*where, "type"), f"it must be {expected[name].type}."
        for value in (*declared.choices, *(() if declared.default is None else [declared.default])):
            try:
                plan.typed_parameters.get(name, parameter).read(value)
            except ValueError as wrong:
                yield where, f"{wrong}."


def _product(plan: ProductPlan) -> _Faults:
    for when in ("restarts", "before"):
        yield from _actions(getattr(plan, when), when)
    for index, release in enumerate(plan.plans):
        yield from ((("versions", index, *where), cause) for where, cause in _release(release, plan.plans))
    if plan.versions and plan.versions[-1].number > Version(plan.reviewed_to):
        yield ("reviewed_to",), f"it is before {plan.versions[-1].version}, the last of `versions`."


def _actions(actions: Sequence[PlanAction], when: str) -> _Faults:
    for index, action in enumerate(actions):
        for name in placeholders(action.model_dump_json(exclude={"config_map": {"value"}, "patch": {"set"}})):
            yield from _one_of(name, _OF_RELEASE, (when, index), "a name that ${...} can have here")
        for expected, case in cases.wrong(action):
            result = "does not fire" if expected == "fires" else "fires"
            yield (when, index, "cases", expected, case), f"the action {result} in this case."


def _release(plan: ReleasePlan, releases: list[ReleasePlan]) -> _Faults:
    previous, known = Version(plan.release.previous), plan.values.known
    if previous >= plan.number:
        yield ("release", "previous"), f"{previous} is not before {plan.number}."
    if plan.operator:
        yield from _move_plan(plan.operator.plan, ("operator", "plan"), needs_labels=False)
        for field in ("switch", "namespace_value", "replicas_value"):
            yield from _key(getattr(plan.operator, field), known, ("operator", field))
    if plan.pass_through and Version(plan.pass_through.version) >= plan.number:
        yield ("pass_through", "version"), f"{plan.pass_through.version} is not before {plan.number}."
    for when in ("before", "after"):
        yield from _actions(getattr(plan, when), when)
    before = [other for other in releases if other.number <= previous]
    # What a release read is known only if there is a plan for it.
    once = [key for other in before for key in other.values.known] if before and before[-1].number == previous else []
    for index, rename in enumerate(plan.values.renames):
        yield from _key(rename.old, once, ("values", "renames", index, "old"), "the values of any previous release")
        yield from _key(rename.new, known, ("values", "renames", index, "new"))
        if rename.old.startswith(f"{rename.new}."):
            yield ("values", "renames", index, "new"), f"{rename.new!r} is the section that holds {rename.old!r}."
    for index, chart in enumerate(plan.values.subcharts):
        yield from _key(chart.switch, known, ("values", "subcharts", index, "switch"))
    covered = [each.workload.kind for other in (plan, *before) for each in other.restarts]
    covered += (each.workload.kind for other in (plan, *before) for each in other.blueprints)
    for index, restart in enumerate(plan.restarts):
        if restart.avoid:
            yield from _key(restart.avoid.value, known, ("restarts", index, "avoid", "value"))
        if owner := restart.unless_owned_by:
            yield from _one_of(owner, covered, ("restarts", index, "unless_owned_by"), "the kind of another entry")
    if plan.by_hand:
        yield from _advice(plan.by_hand, _OF_RELEASE, ("by_hand",))
    for index, advice in enumerate(plan.notes.how_to_tell):
        yield from _advice(advice, _OF_RELEASE, ("notes", "how_to_tell", index))


def _move_plan(name: str, where: _Where, needs_labels: bool) -> _Faults:
    try:
        move = loader.load(name)
    except BadInput as fault:
        yield where, fault.cause
        return
    if not isinstance(move, MovePlan):
        yield where, f"{name!r} is a plan of the kind {move.kind}, not move."
    elif needs_labels and not move.operator.pod_labels:
        yield where, f"{name!r} has no operator.pod_labels."
    elif not (needs_labels or move.operator.deployment):
        yield where, f"{name!r} has no operator.deployment."


def _advice(advice: Advice, names: Collection[str], where: _Where) -> _Faults:
    for field, texts in (("text", [advice.text]), ("command", advice.command)):
        for name in dict.fromkeys(name for text in texts for name in placeholders(text)):
            yield from _one_of(name, names, (*where, field), "a name that ${...} can have here")


def _key(key: str | None, known: Collection[str], where: _Where, among: str = "values.known") -> _Faults:
    """A plan that lists no keys makes no claim about them."""
    if key and known and not any(f"{key}.".startswith(f"{one}.") or one.startswith(f"{key}.") for one in known):
        yield where, f"{key!r} is not in {among}.{suggest(key, known)}"


def _one_of(name: str, names: Collection[str], where: _Where, what: str) -> _Faults:
    if name not in names:
        yield where, f"{name!r} is not {what}.{suggest(name, names)}"


def _lookalikes(value: Any, where: _Where) -> _Faults:
    """A name with such a character matches nothing in a cluster."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ("description", "text"):
                yield from _lookalikes(key, (*where, key))
                yield from _lookalikes(inner, (*where, key))
    elif isinstance(value, str) and " " not in value and lookalikes.ODD.search(value):
        yield where, "it has an invisible or look-alike character."
