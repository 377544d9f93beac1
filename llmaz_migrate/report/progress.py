"""A run's progress: a bar on a terminal, plain lines in a log, or JSON Lines."""

from typing import TYPE_CHECKING

from llmaz_migrate.model.events import Event
from llmaz_migrate.model.words import counted
from llmaz_migrate.report import data
from llmaz_migrate.report.screen import Screen, text

if TYPE_CHECKING:
    from rich.live import Live

_REPEAT_SECONDS = 10
_BAR_WIDTH = 20


class Progress:
    def __init__(self, screen: Screen, *, as_json: bool, verbose: bool) -> None:
        self._screen = screen
        self._as_json = as_json
        self._has_bar = screen.console.is_terminal and not as_json
        self._detailed = verbose or not screen.console.is_terminal  # a log should have every write
        self._writes = 0
        self._place = (0, 1)  # steps done, and in all
        self._bar: Live | None = None
        self._last_wait: Event | None = None

    def __call__(self, event: Event) -> None:
        if event.kind == "step":
            number, _, total = event.detail.partition(" of ")
            self._place, self._writes = (int(number) - 1, int(total)), 0
        self._writes += event.kind == "write"
        if self._has_bar:
            self._move_bar(event)
        if event.kind == "wait" and (self._has_bar or not self._is_news(event)):
            return
        if self._as_json:
            self._screen.json(data.event(event), one_line=True)
        else:
            self._print(event)
        self._last_wait = event if event.kind == "wait" else None

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _is_news(self, wait: Event) -> bool:
        last = self._last_wait
        return not last or last.text != wait.text or wait.seconds - last.seconds >= _REPEAT_SECONDS

    def _move_bar(self, event: Event) -> None:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        done, total = self._place
        if event.kind == "checkpoint" and done + 1 == total:
            return self.close()
        doing = _waiting(event) if event.kind == "wait" else event.text * (event.kind == "task")
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total, done, _BAR_WIDTH), text(f"{done + 1}/{total} {event.step}", "bold"), text(doing))
        if not self._bar:
            self._bar = Live(console=self._screen.console, transient=True, redirect_stdout=False, redirect_stderr=False)
            self._bar.start()
        return self._bar.update(row)

    def _print(self, event: Event) -> None:
        line, seconds = self._screen.line, (f" [{event.seconds:.1f} s]", "dim")
        if event.kind == "note":
            line(("warning: ", "bold yellow"), event.text, indent=2)
        elif event.kind == "rollback":
            line(("Rolling back. ", "bold red"), event.text)
        elif not self._detailed:
            if event.kind == "checkpoint":
                line(("done ", "green"), (event.step, "bold"), f": {counted(self._writes, 'write')}", seconds)
        elif event.kind == "step":
            line((event.step, "bold"))
        elif event.kind in ("task", "write"):
            line(event.text, (f": {event.detail}" if event.detail else "", "dim"), indent=2)
        elif event.kind == "wait":
            line(_waiting(event), indent=2)
        elif event.kind == "waited":
            line(("ok: ", "green"), event.text, seconds if event.seconds >= 0.5 else "", indent=2)


def _waiting(event: Event) -> str:
    return f"waiting until {event.text}" + (f": {event.detail}" if event.detail else "") + f" [{event.seconds:.0f} s]"
