"""Results as text."""

from collections import Counter
from collections.abc import Iterable, Sequence

from llmaz_migrate.api.results import Outcome, Proposal, Status
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.procedure import Health, NextStep
from llmaz_migrate.model.actions import Change, Gate, Note, Sweep, Task
from llmaz_migrate.model.findings import Finding, errors
from llmaz_migrate.model.words import counted, roughly, some
from llmaz_migrate.report import changes, diffs
from llmaz_migrate.report.screen import Screen

_SEVERITY = {"error": "bold red", "warning": "bold yellow", "skipped": "dim"}
_VERB = {"create": ("+", "green"), "patch": ("~", "yellow"), "delete": ("-", "red")}
_TRIAL = {"accepted": "green", "rejected": "bold red", "not sent": "yellow"}


def named(cluster: ClusterIdentity) -> str:
    return f"{cluster.context} ({cluster.server})"


def where(cluster: ClusterIdentity | None) -> dict[str, str]:
    return {"Cluster": named(cluster)} if cluster else {}


def nothing_to_do(screen: Screen, why: str, cluster: ClusterIdentity | None) -> None:
    screen.line((f"Nothing to do: {why}", "bold"))
    screen.facts(where(cluster))


def summary(screen: Screen, proposal: Proposal, *, objects: bool = False) -> None:
    """With `objects`, each step says what it writes to."""
    outline = proposal.outline
    screen.line((outline.title if proposal.has_work else f"Nothing to do: {outline.title}", "bold"))
    screen.facts(
        where(proposal.cluster) | ({"Continues": f"run {proposal.resumes}"} if proposal.resumes else {}) | outline.facts
    )
    if proposal.steps:
        screen.heading(f"Steps, {roughly(outline.seconds)} in all" if not proposal.continues else "Steps")
        screen.facts({step.name: "\n".join(changes.lines(step) * objects) or _tally(step) for step in proposal.steps})
    if outline.left and objects:
        screen.heading("Left")
        screen.line(some(outline.left, 3), indent=2)
    if outline.notices:
        screen.heading("What the cluster's users will notice")
        for notice in outline.notices:
            screen.line(notice, indent=2)
    if proposal.findings:
        screen.heading("Checks")
        findings(screen, proposal.findings)


def _tally(step: StepPreview) -> str:
    verbs = Counter(change.verb for change in step.changes)
    waits = sum(isinstance(action, Gate) for action in step.actions)
    parts = [f"{verb} {number}" for verb, number in verbs.items()]
    parts += [action.why for action in step.actions if isinstance(action, Task)]
    if swept := [action.kind.name for action in step.actions if isinstance(action, Sweep)]:
        parts.append(f"go through every {some(swept, 20)}")
    parts += [counted(waits, "gate")] if waits else []
    return ", ".join(parts or (action.text for action in step.actions if isinstance(action, Note))) or "nothing to do"


def details(screen: Screen, proposal: Proposal) -> None:
    outline = proposal.outline
    for title, rows in (("Found", [f"{ref}: {why}" for ref, why in outline.found.items()]), ("Left", outline.left)):
        if rows:
            screen.heading(title)
            screen.line("\n".join(rows), indent=2)
    for step in proposal.steps:
        if step.actions:
            screen.heading(f"Step {step.name}")
        for action in step.actions:
            if isinstance(action, Change):
                sign, colour = _VERB[action.verb]
                screen.line((f"{sign} {action.verb} {action.target}", f"bold {colour}"), f": {action.why}", indent=2)
                for row in diffs.lines(action):
                    screen.line((row, diffs.COLOURS[row[0]]), indent=6, wrap=False)
            elif isinstance(action, Gate):
                screen.line(("wait until ", "cyan"), action.reason, indent=2)
            elif isinstance(action, Task | Sweep):
                screen.line(("run: ", "cyan"), action.why, indent=2)
            else:
                screen.line(("note: ", "yellow"), action.text, indent=2)


def findings(screen: Screen, found: Iterable[Finding]) -> None:
    for finding in found:
        cause, _, details = finding.cause.partition("\n")
        screen.line((f"{finding.severity} {finding.code}: ", _SEVERITY[finding.severity]), cause, indent=2)
        if details:
            screen.line(details, indent=6, wrap=False)
        if finding.severity != "skipped":
            screen.line(finding.remedy, indent=4, wrap=False)


def next_steps(screen: Screen, steps: Sequence[NextStep]) -> None:
    if steps:
        screen.heading("Next")
    for step in steps:
        said, _, listing = step.text.partition("\n")
        screen.line(said, indent=2)
        if listing:
            screen.line((listing, "cyan"), indent=4, wrap=False)
        if step.command:
            screen.line((step.command, "cyan"), indent=4, wrap=False)


def outcome(screen: Screen, outcome: Outcome, cluster: ClusterIdentity | None = None) -> None:
    if outcome.result == "nothing to do":
        nothing_to_do(screen, outcome.title, cluster)
    elif outcome.result == "paused":
        screen.line((f"Paused after {outcome.checkpoint}: ", "bold yellow"), f"{outcome.title} (run {outcome.run_id}).")
    else:
        screen.line((f"Done in {outcome.seconds:.0f} s: ", "bold green"), f"{outcome.title} (run {outcome.run_id}).")
    if outcome.left:
        screen.heading("The rollback left")
        screen.line("\n".join(outcome.left), indent=2)
    next_steps(screen, outcome.afterwards)
    if outcome.seen:
        screen.line()
        screen.line((outcome.seen.text, "bold red" if outcome.seen.harmed else "bold"))


def trials(screen: Screen, tried: Sequence[Trial]) -> None:
    for trial in tried:
        detail = f": {trial.detail}" if trial.detail else ""
        screen.line((f"{trial.result:<9}", _TRIAL[trial.result]), f"{trial.change.verb} {trial.change.target}{detail}")
    totals = Counter[str](trial.result for trial in tried)
    screen.heading(f"Dry run: {', '.join(f'{totals[result]} {result}' for result in _TRIAL)}. Nothing was changed.")


def status(screen: Screen, status: Status) -> None:
    screen.facts(
        where(status.cluster) | status.health.facts | ({"Lock": status.lock_holder} if status.lock_holder else {})
    )
    screen.heading("Runs" if status.runs else "No run is in the journal.")
    for run in status.runs:
        unfinished = run.state in ("applying", "rolling back")
        state = f"{run.state}, after {run.checkpoint or 'no checkpoint'}" if unfinished else run.state
        release = f"{run.namespace}/{run.release}  " if run.release else ""
        style = "bold yellow" if unfinished else "green"
        screen.line(f"{run.id}  {run.started_at}  {release}{run.title}: ", (state, style), indent=2)
        if unfinished and not run.lock_holder:
            screen.line(("This run has stopped: no process is working on it.", "bold yellow"), indent=4)
    next_steps(screen, status.afterwards)


def health(screen: Screen, health: Health, cluster: ClusterIdentity | None = None) -> None:
    screen.facts(where(cluster) | health.facts)
    faults = len(errors(health.findings))
    screen.heading(f"Not healthy: {counted(faults, 'fault')}" if faults else "Healthy.")
    findings(screen, health.findings)


def forgotten(screen: Screen, runs: Sequence[str], cluster: ClusterIdentity | None) -> None:
    screen.line(f"Forgot {', '.join(runs)}. Rollback ends here." if runs else "No finished run is in the journal.")
    screen.facts(where(cluster))


def failure(screen: Screen, failure: MigrateError, cluster: ClusterIdentity | None = None) -> None:
    screen.line(("Error: ", "bold red"), failure.cause)
    screen.facts(where(cluster))
    if failure.remedy:
        screen.line(failure.remedy, wrap=False)
