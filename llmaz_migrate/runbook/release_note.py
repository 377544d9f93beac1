"""A release note's "Action Required" section, from the release plans alone."""

import shlex
from collections.abc import Iterable, Iterator

from packaging.version import Version

from llmaz_migrate.catalog.loader import DEFAULT_PRODUCT
from llmaz_migrate.catalog.plan import Advice, filled
from llmaz_migrate.kinds.bundle.product import move_plan_of
from llmaz_migrate.kinds.move.plan import Operator
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, Restart, known_version, path_between, release_plans
from llmaz_migrate.model import marks
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.report.markdown import bullets, code, document, prose

_VALUES = "YOUR-VALUES.yaml"


def page(start: str | None, end: str | None) -> str:
    """With no `end`, the newest release. With no `start`, the release before `end`."""
    plans = release_plans(DEFAULT_PRODUCT)
    last = known_version(end or plans[-1].number, plans)
    first = start or next((Version(plan.release.previous) for plan in plans if plan.number == last), last)
    path = path_between(first, last, plans)
    if not path:
        return document(["# Action Required: none", f"v{last} is the version that you have."])
    release, by_tool = path[-1].release, not path[-1].by_hand
    how_to_tell = {(each.text, each.command): each for plan in path for each in plan.notes.how_to_tell}
    return document(
        [
            f"# Action Required: {prose(release.product)} v{path[0].release.previous} to v{release.version}",
            "## Who is affected",
            prose(path[-1].notes.affected),
            *_advice(how_to_tell.values(), path[-1]),
            "## What changes",
            *_changes(path),
            *(_noticed(path) if by_tool else ()),
            "## What to run",
            *_protection(path[-1]),
            *_advice([plan.by_hand for plan in path if plan.by_hand][-1:], path[-1]),
            *(_with_the_tool(path) if by_tool else ()),
            *_never(path, plans),
        ]
    )


def _advice(advice: Iterable[Advice], plan: ReleasePlan) -> Iterator[str]:
    product = plan.release.product
    usual: Parameters = {"release": product, "release-namespace": f"{product}-system"}
    for one in advice:
        yield prose(filled(one.text, usual))
        if one.command:
            yield code(shlex.join(filled(word, usual) for word in one.command))


def _changes(path: list[ReleasePlan]) -> Iterator[str]:
    seen: set[str] = set()
    for plan in path:
        yield f"### v{plan.release.version}" if len(path) > 1 else ""
        yield bullets(action for action in plan.notes.actions if action not in seen)
        seen.update(plan.notes.actions)


def _protection(plan: ReleasePlan) -> Iterator[str]:
    if crds := _operator(plan).crds:
        keep = (f"{key}={value}" for key, value in marks.KEEP.items())
        yield "First make sure that no Helm upgrade can delete your workloads along with their CRD. Nothing restarts."
        yield code(shlex.join(["kubectl", "annotate", "--overwrite", "crd", *crds, *keep]))


def restart_in_words(restart: Restart) -> str:
    workload, avoid = restart.workload, restart.avoid
    whose = f"each {workload.kind} ({workload.api_version})"
    spared = f", unless it sets {restart.unless_set}" if restart.unless_set else ""
    remedy = f" `upgrade` prevents it with `{avoid.text}` in {avoid.value}, unless you set that value." if avoid else ""
    return f"The pods of {whose} restart{spared}: {restart.cause}.{remedy}"


def _noticed(path: list[ReleasePlan]) -> Iterator[str]:
    lines = [restart_in_words(restart) for plan in path for restart in plan.restarts]
    yield "## What your users will notice"
    served = f"With `llmaz-migrate upgrade`, no request to {_operator(path[-1]).name} is refused."
    no_leader = "For a few seconds the controller has no leader. It reconciles changes afterwards."
    yield bullets([served, no_leader, *(lines or ["No workload restarts."])])


def _with_the_tool(path: list[ReleasePlan]) -> Iterator[str]:
    release, restarts = path[-1].release, any(plan.restarts for plan in path)
    yield "Then, after `helm repo update`, run this in place of `helm upgrade`:"
    yield code(path[-1].command)
    yield (
        "It shows its plan and asks first. If it is interrupted, run it again. It applies the chart's CRDs too, and "
        f"keeps the number of {_operator(path[-1]).name} replicas. Under Argo CD or Flux, it says what to suspend."
    )
    if restarts:
        yield "If workloads would restart, it names them and stops. Add `--allow-restarts` when that suits you."
    if any(plan.values.renames for plan in path):
        yield "It renames the release's values as it goes. If you keep a values file, this brings it up to date too:"
        yield code(shlex.join(["llmaz-migrate", "values", _VALUES, "--to", f"v{release.version}", "--write"]))
    yield "## How to verify"
    yield "This exits 0 if the webhooks are available and exactly one pod leads:"
    yield code("llmaz-migrate verify")
    yield "## How to roll back"
    yield "This restores the previous chart and values, as long as nobody has run Helm on the release since:"
    yield code("llmaz-migrate rollback")
    if restarts:
        yield "The workloads that the upgrade restarted restart again."


def _never(path: list[ReleasePlan], plans: list[ReleasePlan]) -> Iterator[str]:
    rules = list(dict.fromkeys(rule for plan in path for rule in plan.notes.never))
    before = next((plan.bundled for plan in plans if plan.release.version == path[0].release.previous), None)
    if not path[-1].by_hand and before and before.namespace != path[-1].bundled.namespace:
        harm = f"Either restores the old {_operator(path[-1]).name} with an outage."
        rules.append(f"Never `helm rollback` to a revision from before this, and never run the old chart again. {harm}")
    if rules:
        yield "## What never to run"
        yield bullets(rules)


def _operator(plan: ReleasePlan) -> Operator:
    return move_plan_of(plan).operator
