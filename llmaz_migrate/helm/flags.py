"""The flags that a user may hand on to Helm, and which of Helm's commands takes each."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.words import suggest

Flag = tuple[str, ...]
Command = Literal["show", "template", "upgrade"]

_FILES = {"--ca-file", "--cert-file", "--key-file", "--keyring", "--registry-config", "--repository-config"}
_SETTERS = {"--set", "--set-string", "--set-json", "--set-literal", "--set-file"}
_WITH_VALUE = _FILES | _SETTERS | {"--repo", "--username", "--password", "--timeout", "--burst-limit", "--qps"}
_TO_FETCH = _FILES | {
    "--repo",
    "--username",
    "--password",
    "--devel",
    "--insecure-skip-tls-verify",
    "--pass-credentials",
    "--plain-http",
    "--verify",
}
_TO_RENDER = _TO_FETCH | _SETTERS | {"--enable-dns", "--skip-schema-validation", "--disable-openapi-validation"}
_TO_RUN = _TO_RENDER | _WITH_VALUE | {"--wait", "--wait-for-jobs", "--no-hooks", "--force-conflicts"}
_TAKEN_BY = {"show": _TO_FETCH, "template": _TO_RENDER, "upgrade": _TO_RUN}
_NEVER = {
    ("--reuse-values", "--reset-then-reuse-values", "--reset-values"): (
        "The release's values are carried over under their new names. Reused as they are, they can delete a CRD."
    ),
    ("--atomic", "--rollback-on-failure", "--cleanup-on-fail"): "A failed upgrade is rolled back without it.",
    ("--force", "--force-replace"): "It replaces webhook configurations and Secrets, and their certificates with them.",
    ("--post-renderer", "--post-renderer-args"): "Helm takes one post-renderer, and the upgrade needs its own.",
    ("--values", "-f", "--version", "--dry-run", "--kubeconfig"): "Give it to llmaz-migrate, before the `--`.",
    ("--kube-context",): "Give --context to llmaz-migrate, before the `--`.",
    ("--namespace", "-n"): "The release is found in the cluster. Choose among several with --release.",
}


def vetted(words: Sequence[str]) -> tuple[Flag, ...]:
    """With absolute paths, so that a run can be resumed from another folder."""
    return tuple(_flags(iter(words)))


def for_command(flags: Iterable[Flag], command: Command) -> list[str]:
    return ["=".join(flag) for flag in flags if flag[0] in _TAKEN_BY[command]]


def fetching(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    """Those that only say how to get the chart."""
    return tuple(flag for flag in flags if flag[0] in _TO_FETCH)


def setting(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    return tuple(flag for flag in flags if flag[0] in _SETTERS)


def _flags(words: Iterator[str]) -> Iterator[Flag]:
    for word in words:
        name, equals, value = word.partition("=")
        if not name.startswith("-"):  # not quoted: it may be half of a password
            raise BadInput("A word after CHART is not a flag.", "Give one chart, and Helm's flags after `--`.")
        if name not in _TO_RUN:
            usual = f"Leave it out.{suggest(name, _TO_RUN)} docs/upgrading.md lists the flags that are passed on."
            reason = next((f"Leave it out. {why}" for names, why in _NEVER.items() if name in names), usual)
            raise BadInput(f"{name} cannot be passed to Helm.", reason)
        if name in _WITH_VALUE and not equals and not (value := next(words, "")):
            raise BadInput(f"Helm's flag {name} needs a value.", f"Write {name}=VALUE.")
        if name in _FILES:
            value = os.path.abspath(value)
        elif name == "--set-file":
            pairs = (pair.partition("=") for pair in value.split(","))
            value = ",".join(f"{key}={os.path.abspath(path)}" for key, _, path in pairs)
        yield (name, value) if equals or value else (name,)


def accepted() -> dict[str, bool]:
    """Each flag that is passed on, and whether it takes a value."""
    return {name: name in _WITH_VALUE for name in _TO_RUN}


def refused() -> dict[str, str]:
    """Each flag that is never passed on, and why."""
    return {name: why for names, why in _NEVER.items() for name in names}
