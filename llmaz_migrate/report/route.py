"""A route, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import replace

from llmaz_migrate.api.routes import Route
from llmaz_migrate.kinds.charts import Hop
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.report import views
from llmaz_migrate.report.screen import Screen
from llmaz_migrate.sources.source import Source

_ORIGINS = {
    "owner": "as its GitOps owner says",
    "journal": "as in its last run",
    "repository": "in your Helm repositories",
    "plan": "as its plans say",
}


def named(source: Source) -> str:
    return f"{source} ({_ORIGINS[source.origin]})"


def source_as_data(source: Source | None) -> Obj:
    return {"source": str(source) if source else None, "source_from": source.origin if source else None}


def hops(screen: Screen, route: Sequence[Hop]) -> None:
    """Each version with its findings. A reason or a finding that repeats is shown once."""
    for at, hop in enumerate(route):
        earlier = route[:at]
        why = f": {hop.why}" if hop.why and all(each.why != hop.why for each in earlier) else ""
        need = " (required)" if hop.required else ""
        screen.line((f"{at + 1}. {hop.version}", "bold"), need, why)
        views.findings(screen, (each for each in hop.findings if all(each not in one.findings for one in earlier)))
        if hop.unreviewed and not any(each.unreviewed for each in earlier):
            screen.line(hop.unreviewed, indent=2)


def as_text(screen: Screen, route: Route) -> None:
    """Without the first hop's findings, which its own summary has."""
    release, (first, *later) = route.release, route.hops
    title = f"The route of {release} from {release.chart_version} to {route.hops[-1].version}"
    screen.line((f"{title} has {len(route.hops)} upgrades, each a run of its own", "bold"))
    screen.line(f"Source: {named(route.source)}")
    hops(screen, [replace(first, findings=(), unreviewed=""), *later])
