"""Results as text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from llmaz_migrate.api.fleet import Need
from llmaz_migrate.api.results import Outcome, Proposal, Status
from llmaz_migrate.api.review import Review
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.engine.rehearsal import StepPreview
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.procedure import Health, NextStep
from llmaz_migrate.model.actions import Change, Gate, Note, Sweep, Task
from llmaz_migrate.model.findings import Finding, errors
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import counted, roughly, some
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.report import diffs
from llmaz_migrate.report.screen import Part, Screen

VERDICTS = {"ready": "Ready", "attention": "Needs attention", "refused": "Refused"}
_SEVERITY = {"error": "bold red", "warning": "bold yellow", "skipped": "dim"}
_FLEET = {"done": "green", "needed": "yellow", "unfinished": "bold yellow", "refused": "red", "failed": "bold red"}
_TRIAL = {"accepted": "green", "rejected": "bold red", "not sent": "yellow"}


def named(cluster: ClusterIdentity) -> str:
    return f"{cluster.context} ({cluster.server})" if cluster.context else cluster.server


def where(cluster: ClusterIdentity | None) -> dict[str, str]:
    return {"Cluster": named(cluster)} if cluster else {}


def nothing_to_do(screen: Screen, why: str, cluster: ClusterIdentity | None) -> None:
    screen.line((f"Nothing to do: {why}", "bold"))
    screen.facts(where(cluster))


def summary(screen: Screen, proposal: Proposal, *, left: bool = False) -> None:
    """With `left`, it also lists the objects that the run leaves unchanged."""
    outline = proposal.outline
    screen.line((outline.title if proposal.has_work else f"Nothing to do: {outline.title}", "bold"))
    continues = {"Continues": f"run {proposal.resumes}"} if proposal.resumes else {}
    screen.facts(where(proposal.cluster) | continues | outline.facts)
    if steps := step_lines(proposal.steps):
        screen.heading("Steps" if proposal.continues else f"Steps, {roughly(outline.seconds)} in all")
        screen.facts(steps)
    if outline.left and left:
        screen.section("Left unchanged", [some(outline.left, 3)])
    screen.section("What the cluster's users will notice", outline.notices)
    if proposal.findings:
        screen.heading("Checks")
        findings(screen, proposal.findings)


def review(screen: Screen, review: Review, *, manifests: bool) -> None:
    summary(screen, replace(review.proposal, findings=()))
    if diff := review.diff:
        diffs.of_upgrade(screen, diff, manifests=manifests)
        crds = (
            f"{names}: {change}. Live objects: {live}"
            for names, change, live in diffs.of_crds(diff, review.live_objects)
        )
        screen.section("CRDs", list(crds))
    screen.section("New in the chart's notes", review.new_notes.text.splitlines())
    screen.section("Not checked", [each for each in review.unchecked if each not in review.proposal.outline.notices])
    if review.findings:
        screen.heading("Checks")
        findings(screen, review.findings)
    next_steps(screen, review.afterwards)
    screen.heading(f"{VERDICTS[review.verdict]}. Nothing was changed.")


def step_lines(steps: Iterable[StepPreview], most: int = 2) -> dict[str, str]:
    """Leaves out a step that has nothing to do. A list of more than `most` names is cut short."""
    lines = {step.name: step.summary or _work(step, most) or _waits(step) for step in steps if step.actions}
    return {name: line for name, line in lines.items() if line}


def _work(step: StepPreview, most: int) -> str:
    tasks = some((action.why for action in step.actions if isinstance(action, Task | Sweep)), most)
    return "; ".join(filter(None, (tasks, *_writes(step, most))))


def _writes(step: StepPreview, most: int) -> Iterator[str]:
    targets: dict[str, list[Ref]] = defaultdict(list)
    for change in step.changes:
        targets[change.verb].append(change.target)
    last_verbs = {change.target: change.verb for change in step.changes}
    temporary = {ref for ref in targets.get("create", ()) if last_verbs[ref] == "delete"}
    for verb, refs in targets.items():
        if lasting := [ref for ref in dict.fromkeys(refs) if ref not in temporary]:
            workloads = [ref for ref in lasting if ref.kind in ROLLING]  # these are always named
            shown = most if len(lasting) <= most else max(most - 1, len(workloads))
            yield f"{verb} {some(dict.fromkeys(workloads + lasting), shown)}"


def _waits(step: StepPreview) -> str:
    """For a step that changes nothing: its first wait, or else its notes."""
    if reasons := [action.reason for action in step.actions if isinstance(action, Gate)]:
        return f"wait until {reasons[0]}" + f" (and {counted(len(reasons) - 1, 'more wait')})" * (len(reasons) > 1)
    return "; ".join(action.text for action in step.actions if isinstance(action, Note))


def details(screen: Screen, proposal: Proposal) -> None:
    screen.section("Found", [f"{ref}: {why}" for ref, why in proposal.outline.found.items()])
    screen.section("Left unchanged", proposal.outline.left)
    for step in proposal.steps:
        if step.actions:
            screen.heading(f"Step {step.name}")
        for action in step.actions:
            if isinstance(action, Change):
                diffs.of_write(screen, action)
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


def outcome(screen: Screen, outcome: Outcome, cluster: ClusterIdentity | None) -> None:
    screen.gap()
    if outcome.result == "nothing to do":
        nothing_to_do(screen, outcome.title, cluster)
    elif outcome.result == "paused":
        screen.line((f"Paused after {outcome.checkpoint}: ", "bold yellow"), f"{outcome.title} (run {outcome.run_id}).")
    else:
        screen.line((f"Done in {outcome.seconds:.0f} s: ", "bold green"), f"{outcome.title} (run {outcome.run_id}).")
    screen.section("The rollback left", outcome.left)
    next_steps(screen, outcome.afterwards)
    if outcome.seen:
        screen.gap()
        screen.line((outcome.seen.text, "bold red" if outcome.seen.harmed else "bold"))


def trials(screen: Screen, tried: Sequence[Trial]) -> None:
    screen.gap()
    for trial in tried:
        detail = f": {trial.detail}" if trial.detail else ""
        screen.line((f"{trial.result:<9}", _TRIAL[trial.result]), f"{trial.change.verb} {trial.change.target}{detail}")
    screen.heading(f"Dry run: {totals(trial.result for trial in tried)}. Nothing was changed.")


def totals(states: Iterable[str]) -> str:
    """Such as "3 accepted, 1 rejected"."""
    return ", ".join(f"{number} {state}" for state, number in Counter(states).items()) or "none"


def fleet(screen: Screen, needs: Sequence[Need]) -> None:
    rows: list[list[Part]] = [[(title, "bold") for title in ("CONTEXT", "STATE", "DETAIL")]]
    for need in needs:
        codes = f"{', '.join(need.codes)}: " if need.codes else ""
        rows.append([need.context, (need.state, _FLEET[need.state]), codes + need.detail])
    screen.table(rows)
    screen.heading(totals(need.state for need in needs))


def status(screen: Screen, status: Status) -> None:
    lock = {"Lock": status.lock_holder} if status.lock_holder else {}
    screen.facts(where(status.cluster) | status.health.facts | lock)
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


def health(screen: Screen, health: Health, cluster: ClusterIdentity | None) -> None:
    screen.facts(where(cluster) | health.facts)
    faults = len(errors(health.findings))
    screen.heading(f"Not healthy: {counted(faults, 'error')}" if faults else "Healthy.")
    findings(screen, health.findings)


def forgotten(screen: Screen, runs: Sequence[str], cluster: ClusterIdentity | None) -> None:
    done = f"Forgot {', '.join(runs)}. A forgotten run cannot be rolled back."
    screen.line(done if runs else "No finished run is in the journal.")
    screen.facts(where(cluster))


def failure(screen: Screen, failure: MigrateError, cluster: ClusterIdentity | None) -> None:
    screen.line(("Error: ", "bold red"), failure.cause)
    screen.facts(where(cluster))
    if failure.remedy:
        screen.line(failure.remedy, wrap=False)
