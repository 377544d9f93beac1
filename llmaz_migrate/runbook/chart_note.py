"""A release note's "Action Required" section, from what differs between two charts, and from their plans."""

import re
import shlex
from collections.abc import Iterable, Iterator

from packaging.version import Version

from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, number_of, release_plans
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import some
from llmaz_migrate.release.chart_changes import ChartChanges, RequiredAction
from llmaz_migrate.report.markdown import bullets, code, document, literal, prose
from llmaz_migrate.runbook.release_note import restart_in_words
from llmaz_migrate.text import paths
from llmaz_migrate.text.plain import dump


def required_actions(changes: ChartChanges) -> list[RequiredAction]:
    return [*_of_plans(changes, "before"), *changes.required_actions(_plans(changes)), *_of_plans(changes, "after")]


def page(changes: ChartChanges) -> str:
    first, last = _ends(changes)
    way = f"{literal(changes.product)} v{first} to v{last}"
    scope = "This compares the two charts with their default values. It does not cover what the new controller does."
    if not (due := required_actions(changes)):
        return document([f"# Action Required: none, for {way}", scope])
    chart = next((plan.release.chart for plan in reversed(_plans(changes))), "CHART")
    upgrade = ["llmaz-migrate", "upgrade", chart, "--version", str(changes.new.about.get("version"))]
    notes = [note for plan in _plans(changes) for note in plan.notes.actions]
    never = list(dict.fromkeys(rule for plan in _plans(changes) for rule in plan.notes.never))
    return document(
        [
            f"# Action Required: {way}",
            scope,
            "## With plain Helm",
            *(part for number, action in enumerate(due, 1) for part in _parts(number, action)),
            *(["## What else changes", bullets(notes)] if notes else []),
            *(["## What never to run", bullets(never)] if never else []),
            "## With llmaz-migrate",
            "In place of `helm upgrade`, this handles the CRDs and conflicting objects, and checks your own objects "
            "and values. It shows its plan and asks first.",
            code(shlex.join(upgrade)),
        ]
    )


def draft(changes: ChartChanges) -> str:
    """A plan with what the charts hint at, for its author to correct."""
    (first, last), name = _ends(changes), re.sub("[^a-z0-9.-]", "-", changes.product.lower())
    release = {"product": changes.product, "version": _three_parts(last), "previous": _three_parts(first)}
    by_app = last != number_of(changes.new.about.get("version"), None, [])

    def named(keys: Iterable[paths.Path]) -> list[paths.Path]:  # a plan cannot name a key that contains a dot
        return [key for key in keys if all(isinstance(part, str) and part and "." not in part for part in key)]

    renames = {old: new for old, new in changes.renamed.items() if len(named([old, new])) == 2}
    values = {
        "renames": [{"old": paths.joined(old), "new": paths.joined(new)} for old, new in renames.items()],
        "dropped": list(map(paths.joined, named(changes.dropped))),
        "flipped": [{"key": paths.joined(key), "was": changes.flipped[key]} for key in named(changes.flipped)],
    }
    plan = {
        "format": 1,
        "kind": "release",
        "name": f"{name[:40]}-v{release['version']}",
        "version": "1.0.0",
        "description": f"Upgrade {changes.product} to v{last}",
        "release": release | ({"numbered_by": "app"} if by_app else {}),
        "values": values,
        **{field: [] for field in ("restarts", "before", "after")},
    }
    head = "# A draft. The renames are guesses: check them. Then add what no chart shows: see docs/release-plans.md.\n"
    return head + dump(plan)


def _ends(changes: ChartChanges) -> tuple[Version, Version]:
    """The old and the new version, as the product's plans number them."""
    plans, old, new = release_plans(changes.product), changes.old.about, changes.new.about
    by_app = old.get("version") == new.get("version") or any(plan.operator for plan in plans)

    def number(chart: Obj) -> Version:
        return number_of((by_app and chart.get("appVersion")) or chart.get("version"), chart.get("appVersion"), plans)

    return number(old), number(new)


def _plans(changes: ChartChanges) -> list[ReleasePlan]:
    first, last = _ends(changes)
    return [plan for plan in release_plans(changes.product) if first < plan.number <= last]


def _of_plans(changes: ChartChanges, when: str) -> Iterator[RequiredAction]:
    first, last = _ends(changes)
    for plan in _plans(changes):
        if when == "before":
            if (stop := plan.pass_through) and first < Version(stop.version):
                yield RequiredAction(f"Upgrade to v{stop.version} first: {stop.why}")
            if (other := plan.skip) and plan.number == last:
                yield RequiredAction(f"Use v{other.version} instead of this version: {other.why}")
            for restart in (each for each in plan.restarts if each.is_due(last)):
                instead = f" v{restart.fixed_in} does not restart them." if restart.fixed_in else ""
                yield RequiredAction(restart_in_words(restart) + instead)
            if plan.takes_over:
                yield RequiredAction(
                    f"Objects of {some(plan.takes_over)} move to this release. Update their Helm annotations."
                )
        for action in getattr(plan, when):
            yield RequiredAction(f"{'Afterwards: ' * (when == 'after')}{action}")


def _parts(number: int, action: RequiredAction) -> Iterator[str]:
    yield f"**{number}.** {prose(action.text)}"
    if action.details:
        yield bullets(action.details)
    if action.command:
        yield code(shlex.join(action.command))


def _three_parts(version: Version) -> str:
    return f"{version.major}.{version.minor}.{version.micro}"
