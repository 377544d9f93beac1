"""Steps, leaders and refusals over time: for a terminal, and as a Mermaid chart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Literal

from llmaz_migrate.model.observed import Observation, Span
from llmaz_migrate.observe.evidence import Evidence
from llmaz_migrate.report.screen import Screen

Tone = Literal["step", "leader", "harm", "unknown"]
_LOOKS = {"step": ("=", "cyan"), "leader": ("#", "green"), "harm": ("X", "bold red"), "unknown": ("?", "yellow")}
_TAGS = {"step": "", "leader": "active, ", "harm": "crit, ", "unknown": "done, "}
_LABEL_WIDTH = 34


@dataclass(frozen=True, slots=True)
class Row:
    section: str
    label: str
    tone: Tone
    spans: tuple[Span, ...]


def rows(observation: Observation) -> Iterator[Row]:
    """The rows of one observation only, since two observations may be days apart."""
    seen = Evidence((observation,))
    for step in observation.steps:
        yield Row("Steps", step.subject + " (rollback)" * (step.detail == "backward"), "step", (step,))
    # A Lease that stayed with one pod shows nothing, and a cluster may have dozens.
    disturbed = {each.subject for each in (*seen.gaps, *seen.overlaps)}
    for lease in sorted(disturbed):
        section = f"Leader of {lease}"
        yield from (Row(section, each.detail, "leader", (each,)) for each in seen.terms if each.subject == lease)
        for label, spans in (("no leader", seen.gaps), ("two leaders", seen.overlaps)):
            if own := tuple(each for each in spans if each.subject == lease):
                yield Row(section, label, "harm", own)
    for service in dict.fromkeys(each.subject for each in seen.failing):
        yield Row("Requests refused", service, "harm", tuple(each for each in seen.failing if each.subject == service))
    if seen.unanswered:
        yield Row("Unknown", "no answer from the API server", "unknown", tuple(seen.unanswered))


def draw(screen: Screen, observation: Observation) -> None:
    width = max(10, min(screen.console.width, 120) - _LABEL_WIDTH - 16)
    length = max(observation.ended - observation.began, 0.1)

    def column(moment: float) -> int:
        return max(0, min(width - 1, int((moment - observation.began) / length * width)))

    end = f"{length:.0f} s"
    screen.line((" " * (_LABEL_WIDTH + 3) + f"{'0 s':<{width - len(end)}}{end}", "dim"), indent=2, wrap=False)
    for section, own in groupby(rows(observation), key=lambda row: row.section):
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


def mermaid(observation: Observation) -> str:
    """A Gantt chart, whose axis is the time since the observation began."""

    def moment(seconds: float) -> str:
        return f"{datetime(2000, 1, 1) + timedelta(seconds=max(0, seconds - observation.began)):%Y-%m-%d %H:%M:%S.%f}"[
            :-3
        ]

    lines = ["gantt", "  dateFormat YYYY-MM-DD HH:mm:ss.SSS", "  axisFormat %H:%M:%S", "  todayMarker off"]
    for section, own in groupby(rows(observation), key=lambda row: row.section):
        lines.append(f"  section {_plain(section)}")
        # The dash keeps a name such as `title` from being a keyword.
        lines += (
            f"  - {_plain(row.label)} :{_TAGS[row.tone]}{moment(each.began)}, {moment(each.ended)}"
            for row in own
            for each in row.spans
        )
    return "\n".join(lines)


def _plain(text: str) -> str:
    """Mermaid has no escape that works in a Gantt chart."""
    return re.sub(r"[^\w ./()-]", " ", text)
