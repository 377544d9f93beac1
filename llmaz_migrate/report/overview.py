"""Releases and plans, as text and as JSON."""

from dataclasses import asdict

from llmaz_migrate.api.overview import Overview, ReleaseLine
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.report.data import envelope
from llmaz_migrate.report.screen import Part, Screen
from llmaz_migrate.report.views import named

_STYLES = {"to do": "bold yellow", "unfinished": "bold red", "done": "green"}
_SHOWN = {"name", "version", "kind", "description", "applies_to", "parameters", "steps"}


def as_text(screen: Screen, overview: Overview, *, every_plan: bool = False) -> None:
    if overview.cluster:
        screen.line(("Cluster: ", "bold"), named(overview.cluster))
    if overview.versions:
        installed = ", ".join(f"{product} v{version}" for product, version in overview.versions.items())
        screen.line(("Installed: ", "bold"), installed)
    if overview.releases:
        screen.line()
        titles = [(title, "bold") for title in ("RELEASE", "NAMESPACE", "CHART", "VERSION", "NEXT")]
        screen.table([titles, *map(_row, overview.releases)], wrap=False)
    in_a_line = {(line.release.name, line.release.namespace) for line in overview.releases}
    due = [each for each in overview.statuses if each.state in ("to do", "unfinished") and not each.advised_against]
    everything = every_plan or overview.unknown_because
    shown = overview.statuses if everything else [each for each in due if not in_a_line & {*each.releases}]
    if overview.cluster and shown:
        screen.line()
    for standing in shown:
        plan, width = standing.plan, max(len(each.plan.name) for each in shown)
        state = "" if overview.unknown_because else f"  {standing.state}"
        style = _STYLES.get(standing.state, "dim")
        screen.line((f"{plan.name:<{width}}", "bold"), (f"  {plan.version}", "dim"), (state, style))
        screen.line(plan.description, indent=2)
        if standing.detail:
            screen.line((standing.detail, "dim"), indent=2)
        if standing.command:
            screen.line((standing.command, "cyan"), indent=2, wrap=False)
    if overview.unknown_because:
        screen.line()
        screen.line(f"No cluster could be read, so it is unknown which plans apply. {overview.unknown_because}")
    elif not every_plan:
        screen.line()
        screen.line(("To list all plans, including finished and optional ones: llmaz-migrate list --verbose", "dim"))


def _row(line: ReleaseLine) -> list[Part]:
    each = line.release
    app = each.app_version.removeprefix("v")
    version = each.chart_version + (f" (app {app})" if app not in ("", each.chart_version.removeprefix("v")) else "")
    state = "" if each.status == "deployed" else f", {each.status}"
    action = (line.next_action, "cyan") if line.next_action else ("no plan for a newer version", "dim")
    return [each.name, each.namespace, each.chart, version + state, action]


def as_data(overview: Overview) -> Obj:
    plans = [
        each.plan.model_dump(mode="json", include=_SHOWN)
        | {"state": each.state, "detail": each.detail, "command": each.command}
        for each in overview.statuses
    ]
    installed = {product: str(version) for product, version in overview.versions.items()}
    return envelope(
        "plans",
        plans=plans,
        installed=installed,
        releases=[asdict(line.release) | {"next": line.next_action} for line in overview.releases],
        unknown_because=overview.unknown_because or None,
        cluster=overview.cluster,
    )


def plan_as_text(screen: Screen, plan: Plan) -> None:
    screen.line((f"{plan.name} {plan.version} is a valid plan of the kind {plan.kind}.", "bold"))
    screen.facts({"Steps": ", ".join(plan.steps), "Parameters": ", ".join(plan.all_parameters)})


def plan_as_data(plan: Plan) -> Obj:
    return envelope("plan", plan=plan.model_dump(mode="json", include=_SHOWN))
