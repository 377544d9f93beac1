"""The argument handling that all commands share: it takes a command line as Helm and kubectl do."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand, TyperGroup

from llmaz_migrate.cli.options import Common, shared_parameters
from llmaz_migrate.errors import BadInput

_SYNONYMS = {"--kube-context": "--context", "--debug": "--verbose", "--v": "--verbose"}
_CONNECTION = (
    *("--kube-apiserver", "--kube-as-group", "--kube-as-user", "--kube-ca-file", "--kube-tls-server-name"),
    *("--kube-token", "--kube-insecure-skip-tls-verify"),
    *("--as", "--as-group", "--as-uid", "--certificate-authority", "--client-certificate", "--client-key"),
    *("--cluster", "--server", "--tls-server-name", "--token", "--user"),
)
# Flags of Helm and kubectl that any command may be given, and whether each takes a value.
FOREIGN = {
    **dict.fromkeys(("--kube-context", "-n", "--namespace", "-f", "--filename", "--request-timeout"), True),
    **dict.fromkeys(("--debug", "-A", "--all-namespaces"), False),
    **{name: "insecure" not in name for name in _CONNECTION},
}
_ON, _OFF = ("true", "server", "client"), ("false", "none")
_LOGS_REQUESTS = 6  # kubectl's -v

_NAMESPACE_FLAGS = ("-n", "--namespace", "-A", "--all-namespaces")


@dataclass(frozen=True)
class Argument:
    """A flag with its value, or a positional argument, which has no name."""

    name: str
    value: str | None
    after_dashes: bool = False

    def __str__(self) -> str:
        if not self.name:
            return self.value or ""
        return self.name if self.value is None else f"{self.name}={self.value}"


@dataclass(frozen=True)
class Options:
    """A command's own flags, read from its parameters."""

    takes_value: dict[str, bool]
    long_names: dict[str, str]

    @classmethod
    def of(cls, parameters: Iterable[Any]) -> "Options":
        options = (each for each in parameters if each.param_type_name == "option")
        named = [(name, each) for each in options for name in (*each.opts, *each.secondary_opts)]
        return cls(
            {name: not (each.is_flag or each.count) for name, each in named},
            {name: name if name.startswith("--") else max(each.opts, key=len) for name, each in named},
        )

    def read(self, words: Sequence[str], others: Mapping[str, bool]) -> list[Argument]:
        """The arguments, with the command's own flags under their long names and in a form that Typer accepts."""
        found = []
        for argument in split(words, {**FOREIGN, **others, **self.takes_value}):
            if argument.name in _CONNECTION:  # ignoring it would use another cluster or user
                raise BadInput(
                    f"{argument.name} is not supported: the cluster and the user come only from the kubeconfig.",
                    "Set it in a kubeconfig context, and give --context NAME instead.",
                )
            name = self.long_names.get(argument.name) or self.long_names.get(_SYNONYMS.get(argument.name, ""))
            found += self._normalized(replace(argument, name=name)) if name else [argument]
        return found

    def _normalized(self, flag: Argument) -> list[Argument]:
        if self.takes_value[flag.name]:
            return [replace(flag, value="text") if str(flag) == "--output=table" else flag]
        switch = replace(flag, value=None)
        if flag.name == "--verbose" and flag.value and flag.value.isdecimal():
            return [switch] * (2 if int(flag.value) >= _LOGS_REQUESTS else min(int(flag.value), 1))
        if flag.value is None or flag.value.lower() in _ON:
            return [switch]
        if flag.value.lower() in _OFF:
            return []
        raise BadInput(f"{flag.name} does not accept this value.", f"Write {flag.name} alone, or leave it out.")


def split(words: Sequence[str], takes_value: Mapping[str, bool]) -> Iterator[Argument]:
    left, after_dashes = list(words), False
    while left:
        word = left.pop(0)
        if word == "--":
            after_dashes = True
            continue
        if not word.startswith("-") or word == "-":
            yield Argument("", word, after_dashes)
            continue
        name, equals, value = word.partition("=")
        if not name.startswith("--") and len(name) > 2 and name[:2] in takes_value:  # -nNAME, or -yv
            name = name[:2]
            equals, value = ("=", word[2:]) if takes_value[name] else ("", "")
            left[:0] = [] if equals else [f"-{word[2:]}"]
        if not equals and takes_value.get(name):
            if not left or left[0] == "--":
                raise BadInput(f"{name} needs a value.", f"Write {name}=VALUE.")
            equals, value = "=", left.pop(0)
        yield Argument(name, value if equals else None, after_dashes)


def command_line(command: str, arguments: Sequence[Argument]) -> str:
    """The whole command, quoted for a shell."""
    first = [str(each) for each in arguments if not each.after_dashes]
    last = [str(each) for each in arguments if each.after_dashes]
    return shlex.join(["llmaz-migrate", command, *first, *(["--", *last] if last else [])])


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else self._command_first(ctx, args))

    def _command_first(self, ctx: Any, words: list[str]) -> list[str]:
        """kubectl and Helm take flags before the command too, and `help` and `version` as commands."""
        own = Options.of(self.get_params(ctx)).takes_value
        of_commands = Options.of(each for command in self.commands.values() for each in command.params)
        takes_value, at = FOREIGN | of_commands.takes_value, 0
        while at < len(words) and words[at].startswith("-") and words[at] != "--":
            if words[at].partition("=")[0] in own:
                return words[at:]
            at += 2 if takes_value.get(words[at]) else 1
        if at >= len(words):
            return ["--"] if words else []  # Typer then says that the command is missing
        if words[at] in ("help", "version"):
            return [*words[at + 1 :], f"--{words[at]}"]
        if words[at : at + 2] == ["job", "upgrade"]:
            return ["job upgrade", *words[:at], *words[at + 2 :]]
        return words if words[at] == "--" else [words[at], *words[:at], *words[at + 1 :]]


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # the shell is completing half a line
            return super().parse_args(ctx, args)
        as_json = bool(re.search(r"(^|\0)(-o|--output)[=\0]?json(\0|$)", "\0".join(args)))
        try:
            words = self.normalized(args, Options.of(self.get_params(ctx)))
        except BadInput:
            from llmaz_migrate.cli.session import session

            with session(Common(output="json" if as_json else "text")):
                raise
        return super().parse_args(ctx, words)

    def normalized(self, words: list[str], options: Options) -> list[str]:
        """The same arguments, as the flags and positionals that this command declares."""
        arguments = [replace(each, after_dashes=False) for each in options.read(words, {})]
        foreign = (each for each in arguments if each.name not in options.takes_value)
        if namespaced := [each for each in foreign if each.name in _NAMESPACE_FLAGS]:
            instead = ", ".join(name for name in options.takes_value if re.fullmatch("--(to|from|state)-names.*", name))
            raise BadInput(
                f"{self.name} takes no {namespaced[0].name}: it looks in every namespace."
                + (f" Its flags for namespaces are {instead}." if instead else ""),
                f"Run: {command_line(str(self.name), [each for each in arguments if each not in namespaced])}",
            )
        takes_a_file = any(each.metavar in ("PLAN", "FILE") for each in self.params if each.param_type_name != "option")
        flags: list[str] = []
        positional: list[str] = []
        for each in arguments:
            if not each.name or (takes_a_file and each.name in ("-f", "--filename")):
                positional.append(each.value or "")
            else:
                flags += map(str, _one_by_one(each) if each.name == "--set" else [each])
        return [*flags, "--", *positional]

    def invoke(self, ctx: Any) -> Any:
        """An empty argument is most likely an unset shell variable. The default could be another cluster."""
        for parameter in ctx.command.params:
            value = ctx.params.get(parameter.name)
            if "" in (value if isinstance(value, list | tuple) else [value]):
                raise BadParameter("it is empty. Give it a value, or leave it out.", ctx, parameter)
        return super().invoke(ctx)


def _one_by_one(flag: Argument) -> list[Argument]:
    """Helm's `--set a=1,b=2`. A value may hold commas, so only a known name starts a new pair."""
    pairs = re.split(f",(?=(?:{'|'.join(shared_parameters())})=)", flag.value or "")
    return [replace(flag, value=pair) for pair in pairs]
