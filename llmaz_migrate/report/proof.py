"""A Report as text, JSON and Markdown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Literal

from llmaz_migrate.api.results import Report
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.observed import Observation, Span
from llmaz_migrate.model.words import in_utc, some
from llmaz_migrate.observe.evidence import UNKNOWN, Evidence
from llmaz_migrate.report.data import envelope
from llmaz_migrate.report.markdown import bullets, code, document, literal, table
from llmaz_migrate.report.screen import Part, Screen
from llmaz_migrate.report.views import named

Tone = Literal["step", "leader", "harm", "unknown"]
_LOOKS = {"step": ("=", "cyan"), "leader": ("#", "green"), "harm": ("X", "bold red"), "unknown": ("?", "yellow")}
_TAGS = {"step": "", "leader": "active, ", "harm": "crit, ", "unknown": "done, "}
_LABEL_WIDTH = 34


def facts(report: Report) -> dict[str, str]:
    seen = report.evidence
    said = {
        "Run": report.run_id or "",
        "Result": report.result,
        "Cluster": named(report.cluster),
        "By": ", ".join(_people(seen)) or UNKNOWN,
        "Started": report.started_at,
        "Ended": _ended_at(seen) or UNKNOWN,
        "Version before": report.versions[0] if report.versions else "",
        "Version after": report.versions[1] if report.versions else "",
    }
    return {label: fact for label, fact in said.items() if fact} | seen.facts


def lists(report: Report) -> dict[str, list[str]]:
    seen, left = report.evidence, _left(report.evidence)
    gaps = [_timed(each, ": ".join(filter(None, (each.subject, each.detail)))) for each in seen.gaps]
    found = {
        "Failures": [each.failure for each in seen.observations if each.failure],
        "Refusals": [_timed(each, f"{each.subject}: {each.detail}") for each in seen.failing],
        "Gaps in leadership": gaps,
        "Two leaders": [_timed(each, f"{each.subject}: {each.detail}") for each in seen.overlaps],
        "Workloads whose pods were terminated, for any reason": seen.restarted_workloads,
        "Healthy custom resources": list(map(str, seen.health)),
        "Custom resources that became unhealthy": [name for each in seen.health for name in each.unhealthy],
        "Left behind": ([UNKNOWN] if left is None else list(left) or ["Nothing"]) * bool(report.run_id),
        "Probed": [some(_probed(seen), 50)] * bool(_probed(seen)),
        "Not watched": list(_not_watched(seen)),
    }
    return {title: rows for title, rows in found.items() if rows}


def as_text(screen: Screen, report: Report) -> None:
    screen.line((report.title, "bold"))
    screen.facts(facts(report))
    for title, rows in lists(report).items():
        screen.section(title, rows)
    for observation in report.evidence.observations:
        screen.heading(f"Timeline from {in_utc(observation.began)}")
        _draw_timeline(screen, observation)


def comparison(screen: Screen, reports: Mapping[str, Report]) -> None:
    every = [each.evidence for each in reports.values()]
    rows: list[list[Part]] = [["", *((name, "bold") for name in reports)]]
    for label in every[0].facts:
        rows.append([label, *((each.facts[label], "red" if each.is_harmed else "green") for each in every)])
    took = (sum(step.seconds for observation in each.observations for step in observation.steps) for each in every)
    screen.line()
    screen.table([*rows, ["Took", *(f"{seconds:.0f} s" for seconds in took)]])


def as_markdown(report: Report) -> str:
    parts = [f"# {literal(report.title)}", table(("", ""), facts(report).items())]
    for title, rows in lists(report).items():
        parts += [f"## {title}", bullets(rows)]
    for observation in (each for each in report.evidence.observations if each.steps):
        parts += [f"## Timeline from {in_utc(observation.began)}", code(_gantt_chart(observation), "mermaid")]
    return document(parts)


def as_data(report: Report) -> Obj:
    seen, (before, after) = report.evidence, report.versions or (None, None)
    return envelope(
        "report",
        title=report.title,
        run_id=report.run_id,
        result=report.result,
        cluster=report.cluster,
        by=_people(seen),
        started_at=report.started_at,
        ended_at=_ended_at(seen),
        version_before=before,
        version_after=after,
        requests=seen.requests,
        refused=seen.refused,
        failing_window_s=seen.failing_window,
        no_leader_s=seen.longest_gap,
        two_leaders_s=seen.two_leaders,
        pods=seen.pods,
        pods_restarted=seen.restarted,
        workloads_restarted=None if seen.restarted is None else seen.restarted_workloads,
        custom_resources=[each.model_dump(mode="json") for each in seen.health] or None,
        refusals=_spans(seen.failing),
        gaps=_spans(seen.gaps),
        leaders=_spans(seen.terms),
        timeline=_spans(step for each in seen.observations for step in each.steps),
        probed=_probed(seen),
        not_watched=list(_not_watched(seen)),
        failures=[each.failure for each in seen.observations if each.failure],
        left=_left(seen),
    )


def _not_watched(seen: Evidence) -> Iterator[str]:
    for began, ended in seen.unwatched:
        yield f"From {in_utc(began)} " + (f"to {in_utc(ended)}" if ended else "on") + ": the observer was not running"
    yield from (_timed(each, f"{each.subject}: no answer from the API server") for each in seen.unanswered)
    parts: dict[str, list[object]] = {
        "Requests: no webhook could be probed": [each.requests for each in seen.observations],
        "Leaders: no Lease of a controller could be read": [each.leadership for each in seen.observations],
        "Workloads: not counted, or none is known": [each.workloads for each in seen.observations],
    }
    yield from (why + (", for part of the time" * any(each)) for why, each in parts.items() if not all(each))
    yield from dict.fromkeys(f"The webhook {name}" for each in seen.observations for name in each.unprobed)


def _people(seen: Evidence) -> list[str]:
    return list(dict.fromkeys(each.who for each in seen.observations))


def _probed(seen: Evidence) -> list[str]:
    return sorted({name for each in seen.observations if each.requests for name in each.requests.probed})


def _ended_at(seen: Evidence) -> str | None:
    return next((in_utc(each.ended) for each in seen.observations[-1:] if each.to_rest), None)


def _left(seen: Evidence) -> tuple[str, ...] | None:
    return seen.observations[-1].left if seen.observations else None


def _timed(span: Span, text: str) -> str:
    return f"{in_utc(span.began)}, for {span.seconds:.1f} s: {text}"


def _spans(spans: Iterable[Span]) -> list[Obj]:
    return [
        {"subject": each.subject, "began_at": in_utc(each.began), "seconds": each.seconds, "detail": each.detail}
        for each in spans
    ]


@dataclass(frozen=True, slots=True)
class _TimelineRow:
    section: str
    label: str
    tone: Tone
    spans: tuple[Span, ...]


def _timeline_rows(observation: Observation) -> Iterator[_TimelineRow]:
    """The rows of one observation only, since two observations may be days apart."""
    seen = Evidence((observation,))
    for step in observation.steps:
        yield _TimelineRow("Steps", step.subject + " (rollback)" * (step.detail == "backward"), "step", (step,))
    # A Lease that stayed with one pod shows nothing, and a cluster may have dozens.
    disturbed = {each.subject for each in (*seen.gaps, *seen.overlaps)}
    for lease in sorted(disturbed):
        section = f"Leader of {lease}"
        terms = (each for each in seen.terms if each.subject == lease)
        yield from (_TimelineRow(section, each.detail, "leader", (each,)) for each in terms)
        for label, spans in (("no leader", seen.gaps), ("two leaders", seen.overlaps)):
            if own := tuple(each for each in spans if each.subject == lease):
                yield _TimelineRow(section, label, "harm", own)
    for service in dict.fromkeys(each.subject for each in seen.failing):
        failing = tuple(each for each in seen.failing if each.subject == service)
        yield _TimelineRow("Requests refused", service, "harm", failing)
    if seen.unanswered:
        yield _TimelineRow("Unknown", "no answer from the API server", "unknown", tuple(seen.unanswered))


def _draw_timeline(screen: Screen, observation: Observation) -> None:
    width = max(10, min(screen.console.width, 120) - _LABEL_WIDTH - 16)
    length = max(observation.ended - observation.began, 0.1)

    def column(moment: float) -> int:
        return max(0, min(width - 1, int((moment - observation.began) / length * width)))

    end = f"{length:.0f} s"
    screen.line((" " * (_LABEL_WIDTH + 3) + f"{'0 s':<{width - len(end)}}{end}", "dim"), indent=2, wrap=False)
    for section, own in groupby(_timeline_rows(observation), key=lambda row: row.section):
        screen.line(section, indent=2)
        for row in own:
            (mark, style), label = _LOOKS[row.tone], row.label
            filled = {at for each in row.spans for at in range(column(each.began), column(each.ended) + 1)}
            screen.line(
                f"{label if len(label) <= _LABEL_WIDTH else '..' + label[2 - _LABEL_WIDTH :]:<{_LABEL_WIDTH}} ",
                ("".join(mark if at in filled else " " for at in range(width)), style),
                (f" {sum(each.seconds for each in row.spans):6.1f} s", "dim"),
                indent=4,
                wrap=False,
            )


def _gantt_chart(observation: Observation) -> str:
    """A Gantt chart, whose axis is the time since the observation began."""

    def moment(seconds: float) -> str:
        at = datetime(2000, 1, 1) + timedelta(seconds=max(0, seconds - observation.began))
        return at.isoformat(" ", "milliseconds")

    lines = ["gantt", "  dateFormat YYYY-MM-DD HH:mm:ss.SSS", "  axisFormat %H:%M:%S", "  todayMarker off"]
    for section, own in groupby(_timeline_rows(observation), key=lambda row: row.section):
        lines.append(f"  section {_for_mermaid(section)}")
        # The dash keeps a name such as `title` from being a keyword.
        lines += (
            f"  - {_for_mermaid(row.label)} :{_TAGS[row.tone]}{moment(each.began)}, {moment(each.ended)}"
            for row in own
            for each in row.spans
        )
    return "\n".join(lines)


def _for_mermaid(text: str) -> str:
    """Mermaid has no escape that works in a Gantt chart."""
    return re.sub(r"[^\w ./()-]", " ", text)
