"""`upgrade RELEASE`, with no chart: finds the chart's source, and takes each version of the route in turn."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn, TypeVar

from llmaz_migrate.api import Outcome, Proposal
from llmaz_migrate.api.routes import SECONDS_FOR_SOURCES, Route, route_for
from llmaz_migrate.cli.options import Common
from llmaz_migrate.cli.session import Session
from llmaz_migrate.errors import BadInput, MigrateError
from llmaz_migrate.helm import plain
from llmaz_migrate.helm.program import workdir
from llmaz_migrate.model.findings import errors
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.model.words import some
from llmaz_migrate.report import route as report
from llmaz_migrate.report.screen import Screen
from llmaz_migrate.text import reader

T = TypeVar("T")
Upgrade = Callable[[Session, str, str | None, list[str] | None], None]  # with a chart, its version and Helm's flags


def names_release(word: str, common: Common, helm_flags: Sequence[str]) -> bool:
    """Whether the one argument of `upgrade` is a release's name. A word that Helm could take for a chart is not."""
    # A GitOps repository often has a folder of each release's name, with only its values.
    is_local = os.path.isfile(word) or os.path.exists(os.path.join(word, "Chart.yaml"))
    is_file = is_local or plain.is_plain(word) or word.endswith((".tgz", ".tar.gz"))
    has_repository = any(flag.partition("=")[0] == "--repo" for flag in helm_flags)
    is_name = bool(re.fullmatch(r"[a-z0-9][-a-z0-9.]*", word)) and common.release in (None, word)
    return is_name and not (is_file or has_repository)


@contextmanager
def rereadable(files: Sequence[str]) -> Iterator[list[str]]:
    """The values files, with a copy of each pipe: every run reads them, and would find a pipe empty."""
    with workdir() as work:
        yield [
            each if os.path.isfile(each) else str(work.file(f"{at}-from-pipe", reader.read_text(each)))
            for at, each in enumerate(files, 1)
        ]


class RouteSession(Session):
    """Asks once, and prints one JSON object, for all the runs of a route."""

    _route: Route
    _outcomes: list[Outcome]
    _only_first: bool
    _has_asked = False
    _is_stopped = False

    def take(
        self, selection: Selection, version: str | None, helm_flags: list[str], upgrade: Upgrade, *, only_first: bool
    ) -> None:
        """`only_first` is for a preview or a pause: a later run depends on what the first one leaves."""
        self.common, self.namespace = replace(self.common, release=selection.release), selection.namespace
        seconds = min(SECONDS_FOR_SOURCES, self.timeout or SECONDS_FOR_SOURCES)
        self._route = route = route_for(self.unchecked_migrator, selection, version, helm_flags, seconds)
        self._outcomes, self._only_first, source = [], only_first, route.source
        if os.path.exists(source.reference):
            raise BadInput(f"Helm would take ./{source.reference} for the chart.", "Run this in another folder.")
        if route.hops[1:] and not self.as_json:
            report.as_text(self.err, route)
        for at, hop in enumerate(route.hops[:1] if only_first else route.hops):
            if route.hops[1:] and not self.as_json:
                self.err.line()
            try:
                if self._is_stopped:
                    raise MigrateError("Stopped on request.")
                upgrade(self, source.reference, hop.version, [*source.helm_flags, *helm_flags])
            except MigrateError as failure:
                failure.remedy = f"{failure.remedy}\n{self._progress()}".strip() if at else failure.remedy
                raise

    def confirm(self, question: str, yes: bool) -> None:
        if later := [] if self._only_first else self._route.hops[len(self._outcomes) + 1 :]:
            blocked = next((hop.version for hop in later if errors(hop.findings)), "")
            question = f"After this run: {some((hop.version for hop in later), 20)}, with no further question."
            question += f" As the cluster is now, {blocked} will be refused." * bool(blocked) + " Go ahead?"
        super().confirm(question, yes or self._has_asked)
        self._has_asked = True

    def show(self, result: T, as_data: Callable[[T], Obj], as_text: Callable[[Screen, T], None]) -> None:
        if isinstance(result, Outcome):
            self._outcomes.append(result)
            if self.as_json and not self._only_first and len(self._outcomes) < len(self._route.hops):
                return
        super().show(result, lambda _: as_data(result) | self._as_data(), as_text)

    def preview(self, proposal: Proposal, out: Path | None, **options: bool) -> None:
        super().preview(self._placed(proposal), out, **options)

    def carry_out(self, proposal: Proposal, **options: Any) -> None:
        super().carry_out(self._placed(proposal), **options)

    def show_check(self, proposal: Proposal) -> NoReturn:
        """The verdict also counts what the plans find for the later versions."""
        later = (
            replace(each, cause=f"For {hop.version}: {each.cause}")
            for hop in self._route.hops[1:]
            for each in hop.findings
        )
        super().show_check(replace(self._placed(proposal), findings=(*proposal.findings, *later)))

    def _stop_safely(self, number: int, frame: FrameType | None) -> None:
        """A run that is nearly done finishes despite the signal. The next one must not begin."""
        self._is_stopped = True
        super()._stop_safely(number, frame)

    def _placed(self, proposal: Proposal) -> Proposal:
        """With its source, and its place on the route."""
        at, hops = len(self._outcomes), self._route.hops
        facts = {} if at else {"Source": report.named(self._route.source)}
        if hops[1:]:
            facts["Route"] = f"upgrade {at + 1} of {len(hops)}: {' > '.join(hop.version for hop in hops)}"
            facts["Route"] += ". This command stops after the first" * self._only_first
        return replace(proposal, outline=replace(proposal.outline, facts=proposal.outline.facts | facts))

    def _progress(self) -> str:
        reached, release = self._route.hops[len(self._outcomes) - 1].version, self._route.release
        return f"The route's runs up to {reached} are applied to {release}. The same command continues from there."

    def _as_data(self) -> Obj:
        outcomes = dict(enumerate(self._outcomes))
        hops = [asdict(hop) | {"outcome": outcomes.get(at)} for at, hop in enumerate(self._route.hops)]
        return report.source_as_data(self._route.source) | {"route": hops}
