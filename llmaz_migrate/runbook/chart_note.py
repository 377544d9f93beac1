"""A release note's "Action Required" section, from what differs between two charts, and from their plans."""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import count

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from llmaz_migrate.kinds.upgrade.actions.action import PlanAction
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, number_of
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.words import some
from llmaz_migrate.release.chart_changes import ChartChanges, Due, RequiredAction
from llmaz_migrate.report.markdown import bullets, code, document, folded, listing, literal, prose
from llmaz_migrate.runbook.release_note import restart_in_words
from llmaz_migrate.text import paths
from llmaz_migrate.text.plain import dump

_TITLES: dict[Due, str] = {
    "before": "What you must do first",
    "if it applies": "What you must do first, if it applies to you",
    "afterwards": "What you must do afterwards",
}
_MOST_OPEN = 12
_SCOPE = "This compares what the two charts render with the values given. It reads no cluster."
_PLACEHOLDERS = "Required values that were not given have a placeholder. Give yours with `-f` or `--set`."
_CRDS_OFF = "These values turn the chart's CRDs off, so they were not compared. Turn them on with `-f` or `--set`."


def required_actions(changes: ChartChanges) -> list[RequiredAction]:
    of_charts = changes.required_actions(_plans(changes))
    of_notes = [RequiredAction("Read the new warning in the chart's notes, below.")] * changes.new_notes.warns
    return [*_of_route(changes), *_of_plans(changes, "before"), *of_charts, *of_notes, *_of_plans(changes, "after")]


def unreviewed(changes: ChartChanges) -> str:
    """A line that says which of these versions no plan covers. Empty if the plans cover them all."""
    return _known(changes).unreviewed(*_ends(changes))


def page(changes: ChartChanges) -> str:
    (first, last), plans, due = _ends(changes), _plans(changes), required_actions(changes)
    result = "" if due else "unknown, for " if unreviewed(changes) else "none, for "
    notes = [note for plan in plans for note in plan.notes.actions]
    never = list(dict.fromkeys(rule for plan in plans for rule in plan.notes.never))
    limits = [
        unreviewed(changes),
        _SCOPE,
        _PLACEHOLDERS * (changes.old.has_placeholders or changes.new.has_placeholders),
        _CRDS_OFF * changes.new.has_crds_turned_off,
    ]
    return document(
        [
            f"# Action Required: {result}{literal(changes.product)} v{first} to v{last}",
            *_numbered(due),
            *(["## New in the chart's notes", listing(changes.new_notes.text)] if changes.new_notes.text else []),
            *(["## What else changes", bullets(notes)] if notes else []),
            *(["## What never to run", bullets(never)] if never else []),
            "## What this note does not cover",
            bullets(filter(None, limits)),
            *(_with_the_tool(changes) if due else ()),
        ]
    )


def _with_the_tool(changes: ChartChanges) -> Iterator[str]:
    chart, repository = next(iter(_known(changes).places), ("CHART", ""))
    version = str(changes.new.about.get("version"))
    yield "## With llmaz-migrate"
    yield (
        "This checks the items above against your own objects and values, and changes nothing. Without `--check` it "
        "takes the place of `helm upgrade`, and handles the CRDs and conflicting objects."
    )
    place = [chart, *(["--repo", repository] if repository else [])]
    yield code(shlex.join(["llmaz-migrate", "upgrade", *place, "--version", version, "--check"]))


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
    head = (
        "# A draft. The renames are guesses: check them. Then add what no chart shows. For a product that has a file\n"
        "# in plans/products, move the keys from `values` on into its `versions`: see docs/release-plans.md.\n"
    )
    return head + dump(plan)


def _known(changes: ChartChanges) -> ChartPlans:
    return ChartPlans.of(changes.new.about)


def _ends(changes: ChartChanges) -> tuple[Version, Version]:
    """The old and the new version, as the product's plans number them."""
    plans, old, new = _known(changes).plans, changes.old.about, changes.new.about
    by_app = old.get("version") == new.get("version") or any(plan.operator for plan in plans)

    def number(chart: Obj) -> Version:
        return number_of((by_app and chart.get("appVersion")) or chart.get("version"), chart.get("appVersion"), plans)

    return number(old), number(new)


def _plans(changes: ChartChanges) -> list[ReleasePlan]:
    return _known(changes).between(*_ends(changes))


def _of_route(changes: ChartChanges) -> Iterator[RequiredAction]:
    """What holds for the whole range of versions."""
    known, (first, last) = _known(changes), _ends(changes)
    for stop in known.stops(first, last, ()):
        how = "Upgrade" if stop.required else "Upstream advises upgrading"
        yield RequiredAction(f"{how} to v{stop.version} or a later patch of it first: {stop.why}")
    if why := known.irreversible(first, last):
        yield RequiredAction(f"Take a backup first. {why}")
    if product := known.product:
        has_new_app = changes.old.about.get("appVersion") != changes.new.about.get("appVersion")
        yield from _of_actions(changes, (*product.before, *(product.restarts if has_new_app else ())))
    if (supported := known.kubernetes(last)) and supported != known.kubernetes(first):
        yield RequiredAction(f"Upstream supports this version on Kubernetes `{supported}`.", due="if it applies")


def _of_actions(changes: ChartChanges, actions: Iterable[PlanAction], when: str = "before") -> Iterator[RequiredAction]:
    """Only a condition on the two versions can be decided with no cluster."""
    first, last = _ends(changes)
    for action in actions:
        only = action.when
        if not only or (first in SpecifierSet(only.installed) and last in SpecifierSet(only.target)):
            depends = action.require or action.writes or (only and (only.objects or only.given or only.values))
            due: Due = "afterwards" if when == "after" else "if it applies" if depends else "before"
            text = str(action.model_copy(update={"when": None}))
            yield RequiredAction(text, details=(f"{only}.",) if only and depends else (), due=due)


def _of_plans(changes: ChartChanges, when: str) -> Iterator[RequiredAction]:
    last = _ends(changes)[1]
    for plan in _plans(changes):
        if when == "before":
            if (other := plan.skip) and plan.number == last:
                yield RequiredAction(f"Use v{other.version} instead of this version: {other.why}")
            for restart in (each for each in plan.restarts if each.is_due(last)):
                instead = f" v{restart.fixed_in} does not restart them." if restart.fixed_in else ""
                yield RequiredAction(restart_in_words(restart) + instead)
            if plan.takes_over:
                yield RequiredAction(
                    f"Objects of {some(plan.takes_over)} move to this release. Update their Helm annotations."
                )
        yield from _of_actions(changes, getattr(plan, when), when)


def _numbered(actions: list[RequiredAction]) -> Iterator[str]:
    numbers = count(1)
    for due, title in _TITLES.items():
        own = [each for each in actions if each.due == due]
        yield f"## {title}" * bool(own)
        for action in own:
            yield f"**{next(numbers)}.** {prose(action.text)}"
            yield code(shlex.join(action.command)) if action.command else ""
            details = bullets(action.details)
            yield folded(f"{len(action.details)} items", details) if len(action.details) > _MOST_OPEN else details


def _three_parts(version: Version) -> str:
    return f"{version.major}.{version.minor}.{version.micro}"
