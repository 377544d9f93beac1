"""Plans, as text and as JSON."""

from llmaz_migrate.api.overview import Overview
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.report.data import envelope, identity
from llmaz_migrate.report.screen import Screen
from llmaz_migrate.report.views import named

_STYLES = {"to do": "bold yellow", "unfinished": "bold red", "done": "green"}
_SHOWN = {"name", "version", "kind", "description", "applies_to", "parameters", "steps"}


def as_text(screen: Screen, overview: Overview) -> None:
    if overview.cluster:
        screen.line(("Cluster: ", "bold"), named(overview.cluster))
    if overview.versions:
        installed = ", ".join(f"{product} v{version}" for product, version in overview.versions.items())
        screen.line(("Installed: ", "bold"), installed)
    if overview.cluster:
        screen.line()
    width = max(len(standing.plan.name) for standing in overview.standings)
    for standing in overview.standings:
        plan = standing.plan
        state = "" if overview.unknown_because else f"  {standing.state}"
        screen.line(
            (f"{plan.name:<{width}}", "bold"), (f"  {plan.version}", "dim"), (state, _STYLES.get(standing.state, "dim"))
        )
        screen.line(plan.description, indent=2)
        if standing.detail:
            screen.line((standing.detail, "dim"), indent=2)
        if standing.command:
            screen.line((standing.command, "cyan"), indent=2, wrap=False)
    if overview.unknown_because:
        screen.line()
        screen.line(f"Which of these apply is not known, since no cluster could be read. {overview.unknown_because}")


def as_data(overview: Overview) -> Obj:
    plans = [
        each.plan.model_dump(mode="json", include=_SHOWN)
        | {"state": each.state, "detail": each.detail, "command": each.command}
        for each in overview.standings
    ]
    installed = {product: str(version) for product, version in overview.versions.items()}
    return envelope(
        "plans",
        plans=plans,
        installed=installed,
        unknown_because=overview.unknown_because or None,
        cluster=identity(overview.cluster),
    )


def plan_as_text(screen: Screen, plan: Plan) -> None:
    screen.line((f"{plan.name} {plan.version} is a valid plan of the kind {plan.kind}.", "bold"))
    screen.facts({"Steps": ", ".join(plan.steps), "Parameters": ", ".join(plan.all_parameters)})


def plan_as_data(plan: Plan) -> Obj:
    return envelope("plan", plan=plan.model_dump(mode="json", include=_SHOWN))
