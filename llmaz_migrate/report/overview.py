"""Releases and plans, as text and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from llmaz_migrate.api.overview import Overview, ReleaseLine
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.model.findings import errors
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import some
from llmaz_migrate.report import route
from llmaz_migrate.report.data import envelope
from llmaz_migrate.report.screen import Part, Screen
from llmaz_migrate.report.views import named

_STYLES = {"to do": "bold yellow", "unfinished": "bold red", "done": "green"}
_COLUMNS = ("RELEASE", "NAMESPACE", "CHART", "INSTALLED", "NEWEST", "ROUTE", "NEXT")
_WITHOUT_SOURCE = {"unknown": "source unknown", "unreachable": "source unreachable", "offline": "not checked"}
_SHOWN = {"name", "version", "kind", "description", "applies_to", "parameters", "steps"}


def as_text(screen: Screen, overview: Overview, *, every_plan: bool = False) -> None:
    if overview.cluster:
        screen.line(("Cluster: ", "bold"), named(overview.cluster))
    if overview.versions:
        installed = ", ".join(f"{product} v{version}" for product, version in overview.versions.items())
        screen.line(("Installed: ", "bold"), installed)
    if overview.releases:
        screen.line()
        screen.table([_titles(*_COLUMNS), *map(_row, overview.releases)], wrap=False)
        _details(screen, [(str(line.release), line) for line in overview.releases], every_source=every_plan)
    if overview.releases_unknown_because:
        screen.line()
        screen.line(f"The releases cannot be listed: {overview.releases_unknown_because}")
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


def fleet_as_text(screen: Screen, fleet: Mapping[str, Overview], *, every_source: bool = False) -> None:
    lines = [(context, line) for context, each in fleet.items() for line in each.releases]
    screen.table([_titles("CONTEXT", *_COLUMNS), *([context, *_row(line)] for context, line in lines)], wrap=False)
    _details(screen, [(f"{context}: {line.release}", line) for context, line in lines], every_source=every_source)
    for context, each in fleet.items():
        if why := each.unknown_because or each.releases_unknown_because:
            screen.line()
            screen.line((f"{context} cannot be read: ", "bold red"), why)


def _titles(*titles: str) -> list[Part]:
    return [(title, "bold") for title in titles]


def _row(line: ReleaseLine) -> list[Part]:
    each = line.release
    app = each.app_version.removeprefix("v")
    version = each.chart_version + (f" (app {app})" if app not in ("", each.chart_version.removeprefix("v")) else "")
    status = "" if each.status == "deployed" else f", {each.status}"
    newest: Part = line.newest
    if without_source := _WITHOUT_SOURCE.get(line.state):
        newest = (f"{line.newest} (cached)" if line.newest else without_source, "yellow")
    return [each.name, each.namespace, each.chart, version + status, newest, _route(line), (line.next_action, "cyan")]


def _route(line: ReleaseLine) -> Part:
    if not line.route:
        return ("up to date", "green") if line.state == "up to date" else "behind" if line.is_behind else "-"
    versions = " > ".join(hop.version for hop in line.route)
    return (f"{versions} (blocked)", "red") if any(errors(hop.findings) for hop in line.route) else versions


def _details(screen: Screen, lines: Sequence[tuple[str, ReleaseLine]], *, every_source: bool) -> None:
    """What is in the way of each release, and then why sources are missing, each reason once."""
    by_reason: dict[str, list[str]] = {}
    for title, line in lines:
        if line.detail:
            by_reason.setdefault(line.detail, []).append(title)
        if line.source and (every_source or any(hop.why or hop.findings or hop.unreviewed for hop in line.route)):
            screen.line()
            screen.line((title, "bold"), f", from {route.named(line.source)}")
            route.hops(screen, line.route)
    if by_reason:
        screen.line()
    for reason, titles in by_reason.items():
        screen.line((f"{some(titles, 3)}: ", "bold"), reason)


def _releases(overview: Overview) -> Obj:
    releases = [
        asdict(line.release)
        | {"state": line.state, "behind": line.is_behind, "newest": line.newest or None, "route": line.route}
        | route.source_as_data(line.source)
        | {"detail": line.detail, "next": line.next_action}
        for line in overview.releases
    ]
    return {
        "releases": releases,
        "releases_unknown_because": overview.releases_unknown_because or None,
        "unknown_because": overview.unknown_because or None,
        "cluster": overview.cluster,
    }


def fleet_as_data(fleet: Mapping[str, Overview]) -> Obj:
    return envelope("releases", contexts=[{"context": context, **_releases(each)} for context, each in fleet.items()])


def as_data(overview: Overview) -> Obj:
    plans = [
        each.plan.model_dump(mode="json", include=_SHOWN)
        | {"state": each.state, "detail": each.detail, "command": each.command}
        for each in overview.statuses
    ]
    installed = {product: str(version) for product, version in overview.versions.items()}
    return envelope("plans", plans=plans, installed=installed, **_releases(overview))


def plan_as_text(screen: Screen, plan: Plan) -> None:
    screen.line((f"{plan.name} {plan.version} is a valid plan of the kind {plan.kind}.", "bold"))
    screen.facts({"Steps": ", ".join(plan.steps), "Parameters": ", ".join(plan.all_parameters)})


def plan_as_data(plan: Plan) -> Obj:
    return envelope("plan", plan=plan.model_dump(mode="json", include=_SHOWN))
