"""The results of checks."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from llmaz_migrate.errors import Refused


@dataclass(frozen=True, slots=True)
class Finding:
    code: str  # stable: users pass it to --skip-check
    severity: Literal["error", "warning", "skipped"]
    cause: str
    remedy: str


Findings = Iterator[Finding]


def error(code: str, cause: str, remedy: str) -> Finding:
    return Finding(code, "error", cause, remedy)


def warning(code: str, cause: str, remedy: str) -> Finding:
    return Finding(code, "warning", cause, remedy)


def with_skipped(findings: Iterable[Finding], codes: Collection[str]) -> tuple[Finding, ...]:
    """`codes` are those of --skip-check."""
    return tuple(replace(each, severity="skipped") if each.code in codes else each for each in findings)


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


class ChecksFailed(Refused):
    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        codes = ", ".join(dict.fromkeys(finding.code for finding in errors(self.findings)))
        super().__init__(f"Refused by: {codes}. Nothing was changed.", "Follow the remedies, then run this again.")
