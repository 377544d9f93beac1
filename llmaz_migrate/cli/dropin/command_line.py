"""The command line of `helm upgrade` or `helm rollback`, sorted into Helm's settings, our options, and the rest."""

import csv
import os
import re
import shlex
from dataclasses import dataclass, fields
from typing import Any

from llmaz_migrate.cli.arguments import Argument, split
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags
from llmaz_migrate.kube.overrides import VARIABLES, Overrides
from llmaz_migrate.model.options import UpgradeOptions, flag_for
from llmaz_migrate.model.words import suggest

OPTIONS_VARIABLE = "LLMAZ_HELM_OPTIONS"
_UPGRADE_OPTIONS = {flag_for(each.name): each for each in fields(UpgradeOptions) if each.name != "namespace"}
# Our own options, and whether each takes a value.
OURS = {
    **{flag: each.default is None for flag, each in _UPGRADE_OPTIONS.items()},
    **dict.fromkeys(("--skip-check", "--state-namespace", "--plans"), True),
    **dict.fromkeys(("--check", "--diff"), False),
}
_LOG_LEVEL = ("-v", "--v")  # klog's, which Helm takes and leaves out of its help
# Helm's flags that the command acts on itself, with the variable that gives each one's default.
_SETTINGS = {
    **dict.fromkeys(
        ("--values", "--version", "--output", "--dry-run", "--help", "--kubeconfig", "--kube-as-group"), ""
    ),
    **dict.fromkeys(_LOG_LEVEL, ""),
    **dict.fromkeys(("--color", "--colour"), "HELM_COLOR"),
    "--namespace": "HELM_NAMESPACE",
    "--kube-context": "HELM_KUBECONTEXT",
    "--debug": "HELM_DEBUG",
    **VARIABLES,
}
_TRUE, _FALSE = ("1", "t", "T", "true", "True", "TRUE"), ("0", "f", "F", "false", "False", "FALSE")  # as Go reads them


@dataclass(frozen=True, repr=False)
class CommandLine:
    verb: str
    positional: list[str]
    flags: list[Argument]  # under their long names, and in order: the last one wins

    @staticmethod
    def of(verb: str, words: list[str]) -> "CommandLine":
        dashes = words.index("--") if "--" in words else len(words)
        takes_value = OURS | flags.takes_value(verb) | dict.fromkeys(_LOG_LEVEL, True)
        typed = list(split(words[:dashes], takes_value))
        if unknown := next((each.name for each in typed if each.name and each.name not in takes_value), None):
            raise BadInput(
                f"unknown flag: {unknown}.{suggest(unknown, takes_value)}",
                f"`llmaz-helm {verb} --help` lists Helm's flags. Those of llmaz-helm are {', '.join(OURS)}.",
            )
        named = [Argument(flags.SHORT.get(each.name, each.name), each.value) for each in typed if each.name]
        positional = [str(each) for each in typed if not each.name] + words[dashes + 1 :]
        return CommandLine(verb, positional, _from_environment() + named)

    def every(self, flag: str) -> list[str]:
        return [each.value or "" for each in self.flags if each.name == flag]

    def text(self, flag: str) -> str:
        """The flag's value, or else its variable's. As in Helm, an empty value overrides the variable."""
        given = self.every(flag)
        return given[-1] if given else os.environ.get(_SETTINGS.get(flag, ""), "")

    def is_on(self, flag: str) -> bool:
        given = [each.value for each in self.flags if each.name == flag]
        if not {*given} <= {None, *_TRUE, *_FALSE}:
            raise BadInput(f"{flag} takes only true or false.", f"Write {flag} alone, or leave it out.")
        return given[-1] in (None, *_TRUE) if given else self.text(flag) in _TRUE

    @property
    def dry_run(self) -> str:
        """Either "client", "server", or empty for a real run."""
        given = [each.value for each in self.flags if each.name == "--dry-run"]
        if not given or given[-1] in ("none", *_FALSE):
            return ""
        if given[-1] not in (None, "client", "server", *_TRUE):
            raise BadInput("--dry-run takes only client, server or none.", "Write --dry-run=server.")
        return "server" if given[-1] == "server" else "client"

    @property
    def verbosity(self) -> int:
        """1 shows each write and wait. 2 logs requests too, as Helm does from -v 6."""
        levels = [level for flag in _LOG_LEVEL for level in self.every(flag)]
        if not all(level.isdecimal() for level in levels):
            raise BadInput("-v takes a log level.", "Write -v 6, or give --debug.")
        return 2 if any(int(level) >= 6 for level in levels) else int(self.is_on("--debug") or bool(levels))

    @property
    def output(self) -> str:
        output, checks = self.text("--output") or "table", self.is_on("--check")
        if output not in (formats := ("table", "json", "markdown" if checks else "yaml")):
            raise BadInput(
                f"-o {output} is not a format of `upgrade{' --check' * checks}`.",
                f"Give one of {', '.join(formats)}." + " -o markdown needs --check." * (output == "markdown"),
            )
        return output

    @property
    def values(self) -> list[str]:
        """The files and URLs of -f. pflag reads each flag as a line of CSV."""
        return [source for row in csv.reader(self.every("--values")) for source in row]

    @property
    def overrides(self) -> Overrides:
        settings = {flag: self.text(flag) for flag in VARIABLES}
        settings["--kube-insecure-skip-tls-verify"] = "true" * self.is_on("--kube-insecure-skip-tls-verify")
        groups = self.every("--kube-as-group") or os.environ.get("HELM_KUBEASGROUPS", "").strip(", ").split(",")
        given = Overrides({flag: value for flag, value in settings.items() if value}, tuple(filter(None, groups)))
        if given.server and not re.fullmatch(r"https?://\S+", given.server):
            raise BadInput("--kube-apiserver or HELM_KUBEAPISERVER is not a URL.", "Write it as https://HOST:PORT.")
        if (authority := settings["--kube-ca-file"]) and not os.path.isfile(authority):
            raise BadInput(f"The CA file {authority} does not exist.", "Correct --kube-ca-file or HELM_KUBECAFILE.")
        if authority and settings["--kube-insecure-skip-tls-verify"]:
            raise BadInput("--kube-ca-file and --kube-insecure-skip-tls-verify are both set.", "Give only one of them.")
        return given

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `Migrator.plan_upgrade` for our own options."""
        return {
            each.name: self.text(flag) or None if OURS[flag] else self.is_on(flag)
            for flag, each in _UPGRADE_OPTIONS.items()
        }

    @property
    def helm_flags(self) -> list[str]:
        """The flags that the engine honours or refuses."""
        return [str(each) for each in self.flags if each.name not in OURS and each.name not in _SETTINGS]


def _from_environment() -> list[Argument]:
    remedy = f"It takes only {', '.join(OURS)}."
    try:
        given = list(split(shlex.split(os.environ.get(OPTIONS_VARIABLE, "")), OURS))
    except ValueError:
        raise BadInput(f"{OPTIONS_VARIABLE} has an unclosed quote.", "Quote its words as for a shell.") from None
    if wrong := next((each for each in given if each.name not in OURS), None):
        raise BadInput(f"{OPTIONS_VARIABLE} has {wrong.name or 'a word that is not a flag'}.", remedy)
    return given
