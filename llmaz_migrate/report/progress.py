"""A run's progress: a line for each step, every write and wait with -v, or JSON Lines. A terminal also gets a bar."""

from time import monotonic

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from llmaz_migrate.model.events import Event
from llmaz_migrate.report import data
from llmaz_migrate.report.screen import Screen, text

_REPEAT_SECONDS = 10
_SILENT_SECONDS = 30  # without -v, so that a log does not look hung
_BAR_WIDTH = 20


class Progress:
    def __init__(self, screen: Screen, *, as_json: bool, verbose: bool) -> None:
        self._screen, self._as_json, self._verbose = screen, as_json, verbose
        self._has_bar = screen.console.is_terminal and not as_json
        self._place = (0, 1)  # steps done, and in all
        self._bar = Live(console=screen.console, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._last_wait: Event | None = None
        self._withheld: list[Event] = []  # of the current step, and printed only if it does not finish
        self._silent_since = 0.0

    def __call__(self, event: Event) -> None:
        if self._has_bar:
            self._move_bar(event)
        if event.kind == "wait" and (self._has_bar or self._is_repeat(event)):
            return
        self._last_wait = event if event.kind == "wait" else None
        if self._as_json:
            self._screen.json(data.event(event), one_line=True)
        elif event.kind == "rollback":
            self._print_withheld()
            self._screen.line(("Rolling back. ", "bold red"), event.text)
        elif event.health:
            self._screen.line(event.text, indent=2 * self._verbose)
        elif event.kind == "note" or event.unproven:
            self._screen.line(("warning: ", "bold yellow"), event.text, indent=2 * self._verbose)
        elif not self._verbose and (event.kind == "step" or self._withheld):
            self._summarize(event)
        else:
            self._print(event)

    def close(self) -> None:
        self._bar.stop()
        self._print_withheld()

    def _print_withheld(self) -> None:
        """The writes and waits of a step that has not finished, as -v prints them."""
        while self._withheld:
            self._print(self._withheld.pop(0))

    def _is_repeat(self, wait: Event) -> bool:
        last = self._last_wait
        return bool(last and last.text == wait.text and wait.seconds - last.seconds < _REPEAT_SECONDS)

    def _move_bar(self, event: Event) -> None:
        if event.kind == "step":
            number, _, steps = event.detail.partition(" of ")
            self._place = int(number) - 1, int(steps)
        done, total = self._place
        doing = _waiting(event) if event.kind == "wait" else event.text * (event.kind == "task")
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total, done, _BAR_WIDTH), text(f"{done + 1}/{total} {event.step}", "bold"), text(doing))
        self._bar.start()
        self._bar.update(row)

    def _summarize(self, event: Event) -> None:
        line, step = self._screen.line, (event.step, "bold")
        self._withheld.append(event)
        if event.kind == "step":
            self._silent_since = monotonic()
        elif event.kind == "task" and not self._has_bar:  # Helm may run for minutes, and reports nothing meanwhile
            line(step, f": {event.text}")
        elif event.kind == "wait" and monotonic() - self._silent_since >= _SILENT_SECONDS:
            self._silent_since = monotonic()
            line(step, f": {_waiting(event)}")
        elif event.kind == "checkpoint":
            if event.seconds >= _SILENT_SECONDS or any(each.kind in ("write", "task") for each in self._withheld):
                line(("done ", "green"), step, _took(event))
            self._withheld.clear()

    def _print(self, event: Event) -> None:
        line = self._screen.line
        if event.kind == "step":
            line((event.step, "bold"))
        elif event.kind in ("task", "write"):
            line(event.text, (f": {event.detail}" if event.detail else "", "dim"), indent=2)
        elif event.kind == "wait":
            line(_waiting(event), indent=2)
        elif event.kind == "waited":
            line(("ok: ", "green"), event.text, _took(event) if event.seconds >= 0.5 else "", indent=2)


def _took(event: Event) -> tuple[str, str]:
    return f" [{event.seconds:.1f} s]", "dim"


def _waiting(event: Event) -> str:
    return f"waiting until {event.text}" + (f": {event.detail}" if event.detail else "") + f" [{event.seconds:.0f} s]"
