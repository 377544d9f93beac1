"""What the commands share: the cluster connection, output, confirmation, signals and errors."""

import io
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from types import FrameType
from typing import NoReturn, TypeVar

import typer

from llmaz_migrate.api import Diff, Migrator, Proposal, SavedPlan, load
from llmaz_migrate.api.check import Checker
from llmaz_migrate.api.review import EXIT_CODES
from llmaz_migrate.api.runner import OnFailure
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import assignments, seconds
from llmaz_migrate.cli.options import Choices, Common
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.errors import BadInput, MigrateError, Refused
from llmaz_migrate.kube.config import IN_CLUSTER
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.report import change_request, data, diffs, views
from llmaz_migrate.report.progress import Progress
from llmaz_migrate.report.screen import Screen

T = TypeVar("T")
_RUN_ID = "[0-9a-f]{8}"


def parameters(choices: Choices) -> Parameters:
    flags = asdict(choices)
    given: Parameters = {**assignments(flags.pop("assignments") or [])}
    for field, value in flags.items():
        name = field.replace("_", "-")
        if value is not None and value is not False and given.setdefault(name, value) != value:
            raise BadInput(f"--{name} and --set {name} disagree.", "Give only one of them.")
    return given


def duration(flag: str, text: str) -> float:
    try:
        return seconds(text)
    except ValueError as wrong:
        raise BadInput(f"{flag}: {wrong}.", "Correct it and run this again.") from None


class Session:
    def __init__(self, common: Common, namespace: str | None, *, check: bool = False) -> None:
        self.common, self.namespace = common, namespace
        self.only_checks = check
        self.confirmed = False
        self.diff: Diff | None = None  # shown with the proposal, or in JSON with the result
        self.command: list[str] = []  # the command that runs the proposal, for a change request
        self._chosen: Migrator | None = None
        self.as_json = common.output == "json"
        self.as_markdown = common.output == "markdown"
        if isinstance(sys.stdout, io.TextIOWrapper):  # as Helm does: a chart's notes may have any character
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        self.out, self.err = Screen(), Screen(sys.stderr)
        self.progress = Progress(self.err, as_json=self.as_json, verbose=common.verbose > 0)
        if common.verbose > 1:  # our own logger only: libraries log headers
            logger = logging.getLogger("llmaz_migrate")
            logger.setLevel(logging.DEBUG)
            logger.addHandler(logging.StreamHandler())

    @cached_property
    def migrator(self) -> Migrator:
        return self._with_release_checked(self.unchecked_migrator)

    @cached_property
    def unchecked_migrator(self) -> Migrator:
        """For a command that looks for the release itself."""
        contexts = self.common.contexts or []
        if len(contexts) > 1:
            raise BadInput("Only `list` and `plan --check` take several contexts.", "Give --context once.")
        self._chosen = self.migrator_for(contexts[0] if contexts else None)
        return self._chosen

    def checked_migrator_for(self, context: str) -> Migrator:
        return self._with_release_checked(self.migrator_for(context))

    def _with_release_checked(self, migrator: Migrator) -> Migrator:
        if self.common.release:
            from llmaz_migrate.api.releases import require_release

            require_release(migrator, Selection(self.common.release, self.namespace))
        return migrator

    @cached_property
    def cluster(self) -> ClusterIdentity | None:
        """None if the command uses no cluster, or the cluster is unreachable."""
        with suppress(MigrateError):
            return self._chosen.reading().clusters.identity() if self._chosen else None
        return None

    @property
    def timeout(self) -> float | None:
        return None if self.common.timeout is None else duration("--timeout", self.common.timeout)

    def migrator_for(self, context: str | None) -> Migrator:
        common = self.common
        return (Checker if self.only_checks else Migrator)(
            common.kubeconfig,
            context,
            state_namespace=common.state_namespace,
            release=common.release,
            namespace=self.namespace,
            skip_checks=[code for codes in common.skip_check or [] for code in codes.split(",")],
            timeout=self.timeout,
            on_event=self.progress,
        )

    def propose(self, name: str | None, choices: Choices) -> Proposal:
        """`name` is a plan, a saved plan or a run's ID."""
        given = parameters(choices)
        flags = (f"--set={key}={'true' if value is True else value}" for key, value in given.items())
        self.command = ["apply", *filter(None, [name]), *flags]
        if name and re.fullmatch(_RUN_ID, name) and name not in loader.known() and not os.path.exists(name):
            return self.migrator.plan_resume(name, given)
        plan = load(name) if name else None
        saved_upgrade = isinstance(plan, SavedPlan) and plan.upgrade  # it knows its release, which Helm may not
        return (self.unchecked_migrator if saved_upgrade else self.migrator).plan(plan, given)

    def show(self, result: T, as_data: Callable[[T], Obj], as_text: Callable[[Screen, T], None]) -> None:
        self.progress.close()
        if self.as_json:
            self.out.json(as_data(result) | ({"diff": self.diff} if self.diff else {}))
        else:
            as_text(self.out, result)

    def preview(self, proposal: Proposal, out: Path | None, *, objects: bool = False, details: bool = False) -> None:
        """Shows the proposal, and saves it to `out` if it can run."""
        saving = out if proposal.has_work and not proposal.refused else None
        if saving:
            SavedPlan.of(proposal).write(saving)
            self.command = ["apply", str(saving)]
        if self.as_markdown:
            self._show_change_request(proposal, [])
        else:
            self.show(proposal, data.proposal, partial(views.summary, left=objects))
            self.show_diff()
        if proposal.steps and self.common.output == "text" and not proposal.refused:
            if details:
                views.details(self.out, proposal)
            elif objects:
                self.out.gap()
                self.out.line(("Add --diff for each write.", "dim"))
        if out and not self.as_json:
            said = f"Saved to {out}, for `llmaz-migrate apply FILE`." if saving else f"{out} was not written."
            self.err.heading(said)
        if proposal.refused:
            raise typer.Exit(Refused.exit_code)

    def show_check(self, proposal: Proposal) -> NoReturn:
        """Shows the verdict of `upgrade --check`, and exits with its code."""
        assert isinstance(self.unchecked_migrator, Checker)
        review = self.unchecked_migrator.review(proposal)
        if self.as_markdown:
            print(change_request.comment(review, self.common.state_namespace), end="")
        else:
            self.show(review, data.review, partial(views.review, manifests=bool(self.diff)))
        raise typer.Exit(EXIT_CODES[review.verdict])

    def _show_change_request(self, proposal: Proposal, trials: list[Trial]) -> None:
        common, context = self.common, proposal.cluster.context
        where = [f"--kubeconfig={common.kubeconfig}"] * bool(common.kubeconfig)
        where += [f"--context={context}"] * (context != IN_CLUSTER)
        where += [f"--state-namespace={common.state_namespace}"] * (common.state_namespace != Common().state_namespace)
        if release := proposal.release:  # so that `apply` and `rollback` take up no other release's run
            where += [f"--release={release.release}", f"--namespace={release.namespace}"]
        more = [f"--release={common.release}"] * bool(common.release and not release)
        more += [f"--plans={each}" for each in common.plans or ()]
        more += [f"--skip-check={each}" for each in common.skip_check or ()]
        rest = [word for word in self.command[1:] if word not in where]
        print(change_request.page(proposal, [self.command[0], *more, *rest], where, trials), end="")

    def show_diff(self) -> None:
        if self.diff and not self.as_json:
            diffs.of_upgrade(self.out, self.diff)

    def confirm(self, question: str, yes: bool) -> None:
        if not (yes or sys.stdin.isatty()):
            raise BadInput("There is no terminal to ask on, so nothing was changed.", "Add --yes to go ahead.")
        try:
            self.confirmed = yes or typer.confirm(f"\n{question}", err=True)
        except (KeyboardInterrupt, typer.Abort):
            self.err.line()  # ends the line of the prompt
            raise MigrateError("Cancelled. Nothing was changed.") from None
        if not self.confirmed:
            raise Refused("Cancelled. Nothing was changed.")

    def carry_out(
        self,
        proposal: Proposal,
        *,
        yes: bool,
        dry_run: bool,
        until: str | None = None,
        on_failure: OnFailure = "rollback",
    ) -> None:
        if self.as_markdown:
            return self._dry_run(proposal)
        if proposal.has_work:
            if not self.as_json or not (yes or dry_run):
                views.summary(self.err, proposal)
            self.show_diff()
            if dry_run:
                return self._dry_run(proposal)
            proposal.raise_if_refused()
            undoes = proposal.work and proposal.work.run.direction == "backward" and proposal.release
            self.confirm(f"This rolls back {proposal.release}. Go ahead?" if undoes else "Go ahead?", yes)
            if not self.as_json:
                self.err.gap()
        with self.stopping_safely():
            outcome = self.unchecked_migrator.apply(proposal, until=until, on_failure=on_failure)
        cluster = proposal.cluster
        return self.show(outcome, partial(data.outcome, cluster=cluster), partial(views.outcome, cluster=cluster))

    def _dry_run(self, proposal: Proposal) -> None:
        refused = self.as_markdown and proposal.refused  # the change request then lists the findings
        tried = [] if refused else self.unchecked_migrator.dry_run(proposal)
        if self.as_markdown:
            self._show_change_request(proposal, tried)
        else:
            self.show(tried, data.trials, views.trials)
        if refused or any(trial.result == "rejected" for trial in tried):
            raise typer.Exit(Refused.exit_code)

    @contextmanager
    def stopping_safely(self) -> Iterator[None]:
        """For a run in progress: a signal stops it at a safe point."""
        self.confirmed = True
        with _signals_to(self._stop_safely):
            yield

    def _stop_safely(self, number: int, _: FrameType | None) -> None:
        """The first signal stops at a safe point. A second one kills, which is safe too, only less tidy."""
        self.unchecked_migrator.stop()
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def _signals_to(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Sends SIGINT, SIGTERM and SIGHUP to `handler`. A signal that is ignored, as under nohup, stays ignored."""
    numbers = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, former in previous.items():
            signal.signal(number, former)


@contextmanager
def _interruptible(current: Session) -> Iterator[None]:
    try:
        with _signals_to(signal.default_int_handler):
            yield
    except (KeyboardInterrupt, typer.Abort):
        state = ", outside any step" if current.confirmed else ". Nothing was changed in the cluster"
        raise MigrateError(f"Stopped on request{state}.", "To continue, run the same command again.") from None


@contextmanager
def session(
    common: Common,
    namespace: str | None = None,
    *,
    markdown: bool | None = None,
    check: bool = False,
    of: type[Session] = Session,
) -> Iterator[Session]:
    """The one place where an error becomes a message and an exit code.

    `markdown` is whether the command can print Markdown with the flags given, and None if it never can.
    `check` is for `upgrade --check`.
    """
    current = of(common, namespace, check=check)
    try:
        with _interruptible(current):
            if current.as_markdown and not markdown:
                raise BadInput(
                    "Only `plan`, a dry run of `apply` or `upgrade`, `upgrade --check` and `report` print Markdown.",
                    "Leave out -o markdown." if markdown is None else "Leave out -o markdown, or add --dry-run.",
                )
            if common.plans:
                folders = [os.environ.get(loader.PLANS_VARIABLE, ""), *common.plans]
                os.environ[loader.PLANS_VARIABLE] = os.pathsep.join(folders)  # --plans is short for the variable
                loader.known()  # an invalid plan is reported at once, whether or not the command needs it
            yield current
    except MigrateError as failure:
        current.progress.close()
        # "Not installed" and "no such run" are what the wrong cluster says.
        cluster = current.cluster if isinstance(failure, Refused) else None
        if current.as_json:
            current.out.json(data.failure(failure, cluster))
        else:
            views.failure(current.err, failure, cluster)
        if check and current.as_markdown:  # a pipeline posts the comment whatever the result
            print(change_request.failure(failure), end="")
        raise typer.Exit(failure.exit_code) from None
    finally:
        current.progress.close()
