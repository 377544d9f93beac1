"""`upgrade` takes the command line of `helm upgrade`. This sorts it into our flags and Helm's."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches

from llmaz_migrate.cli.arguments import Argument, Command, Options, command_line
from llmaz_migrate.cli.options import shared_parameters
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags
from llmaz_migrate.model.words import suggest

_RELEASE_NAME = r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?"
_MAY_BE_SECRET = ("--set", "--password", "--username", "--post-renderer-args")
_HIDDEN = "HIDDEN"
_EXACT_ONLY = ("probe-interval", "restart-trial")  # a chart may have a value probeInterval


class UpgradeCommand(Command):
    def normalized(self, words: list[str], options: Options) -> list[str]:
        passed_on = flags.accepted()
        typed = options.read(words, flags.takes_value("upgrade"))
        if Argument("--help", None) in [replace(each, after_dashes=False) for each in typed]:
            return ["--help"]
        _refuse_others(typed, {*options.takes_value, *passed_on})
        ours, positional = _with_release(typed)
        helms = []
        for each in (part for flag in typed if flag.name for part in _parts(flag)):
            # A flag that both have, such as --timeout, is Helm's after the dashes.
            if each.name in passed_on and (each.after_dashes or each.name not in options.takes_value):
                helms.append(each)
            else:
                ours.append(each)
        # `NAME=` is deliberate, while an empty word is most likely an unset shell variable.
        if empty := next((each for each in helms if each.value == "" and str(each) not in words), None):
            raise BadInput(f"{empty.name} needs a value.", "Give it one, or leave it out.")
        return [*map(str, ours), "--", *map(str, [*positional, *helms] if positional else [])]


def _with_release(typed: list[Argument]) -> tuple[list[Argument], list[Argument]]:
    """Helm's RELEASE CHART, as --release and CHART."""
    positional = [each for each in typed if not each.name]
    if len(positional) != 2 or positional[1].after_dashes or not re.fullmatch(_RELEASE_NAME, str(positional[0])):
        return [], positional
    release = Argument("--release", str(positional[0]))
    if any(each.name == release.name and each.value != release.value for each in typed):
        raise BadInput(f"--release names another release than {release.value}.", "Give the release's name once.")
    return [release], positional[1:]


def _parts(flag: Argument) -> Iterator[Argument]:
    """Splits a comma-separated --values into its files, and --set into our parameters and Helm's values."""
    value = flag.value or ""
    if flag.name == "--values" and not os.path.exists(value):
        yield from (replace(flag, value=path) for path in value.split(","))
    elif flag.name == "--set" and value:
        pairs = re.findall(flags.PAIR, value)
        ours = [pair for pair in pairs if _is_parameter(pair.partition("=")[0].strip(), flag.after_dashes)]
        for pair in ours:
            key, equals, given = pair.partition("=")
            yield Argument("--to-namespace", given) if equals and key == "to-namespace" else Argument("--set", pair)
        if rest := ",".join(pair for pair in pairs if pair not in ours) if ours else value:
            yield Argument("--set", rest, after_dashes=True)
    else:
        yield flag


def _is_parameter(key: str, after_dashes: bool) -> bool:
    """A mistyped parameter counts too, since Helm would take it for a value and say nothing."""
    from llmaz_migrate.catalog.parameters import TIMINGS

    if after_dashes or "." in key:
        return key in TIMINGS
    loose = [name for name in shared_parameters() if name not in _EXACT_ONLY]
    return key in TIMINGS or bool(get_close_matches(key.lower(), loose, cutoff=0.85))


def _refuse_others(typed: list[Argument], taken: set[str]) -> None:
    others = [each for each in typed if each.name and each.name not in taken]
    if not others:
        return
    reasons = flags.refused()
    if unknown := next((each.name for each in others if each.name not in reasons), None):
        raise BadInput(  # with no command to type: the next word may be its value, and a secret
            f"{unknown} is not a flag of upgrade, and cannot be passed to Helm.{suggest(unknown, taken)}",
            "Correct it or leave it out. docs/upgrading.md lists the flags.",
        )
    kept = [each for each in typed if each not in others]
    shown = [_without_secret(each, first=each in [one for one in kept if not one.name][:2]) for each in kept]
    names = dict.fromkeys(each.name for each in others)
    raise BadInput(
        " ".join(f"{name} cannot be passed to Helm. {reasons[name]}" for name in names),
        f"Run{f', with your own text for {_HIDDEN}' if shown != kept else ''}: {command_line('upgrade', shown)}",
    )


def without_secrets(helm_flags: Iterable[str]) -> list[str]:
    """The flags, each NAME or NAME=VALUE, with every value that may be a secret hidden."""
    parts = (word.partition("=") for word in helm_flags)
    arguments = (Argument(name, value if equals else None) for name, equals, value in parts)
    return [str(_without_secret(each, first=False)) for each in arguments]


def _without_secret(argument: Argument, *, first: bool) -> Argument:
    """`first` is for RELEASE and CHART. Any other positional may be half of an unquoted password."""
    value = argument.value
    if value is None:
        return argument
    if argument.name in ("--set", "--set-string"):
        pairs = [pair.partition("=") for pair in re.findall(flags.PAIR, value)]
        value = ",".join(f"{key}={_HIDDEN}" if equals else _HIDDEN for key, equals, _ in pairs)
    elif argument.name.startswith(_MAY_BE_SECRET) or not (argument.name or (first and not argument.after_dashes)):
        value = _HIDDEN
    elif "://" in value:  # a password before the host, or a signature after the path
        value = re.sub(r"\?.*", f"?{_HIDDEN}", re.sub(r"://.*@(?!sha256:)", f"://{_HIDDEN}@", value))
    return replace(argument, value=value)
