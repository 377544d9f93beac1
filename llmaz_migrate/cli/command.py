"""The argument handling that all commands share."""

import re
from dataclasses import replace
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand, TyperGroup

from llmaz_migrate.cli.arguments import FOREIGN, Argument, Options, command_line
from llmaz_migrate.cli.options import Common, shared_parameters
from llmaz_migrate.errors import BadInput

_NAMESPACE_FLAGS = ("-n", "--namespace", "-A", "--all-namespaces")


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
            words = self.normalized(args, Options.of(self.get_params(ctx)), quiet=as_json)
        except BadInput:
            from llmaz_migrate.cli.session import session

            with session(Common(output="json" if as_json else "text")):
                raise
        return super().parse_args(ctx, words)

    def normalized(self, words: list[str], options: Options, *, quiet: bool) -> list[str]:
        """The same arguments, as the flags and positionals that this command declares."""
        arguments = [replace(each, after_dashes=False) for each in options.read(words, {})]
        if namespaced := [
            each for each in arguments if each.name in _NAMESPACE_FLAGS and each.name not in options.takes_value
        ]:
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
