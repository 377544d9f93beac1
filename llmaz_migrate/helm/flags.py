"""The flags of `helm upgrade` and `helm rollback`: which Helm command gets each, or why it is refused."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.words import suggest
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT, Path

Flag = tuple[str, ...]
Command = Literal["fetch", "template", "install", "upgrade", "rollback"]
Verb = Literal["upgrade", "rollback"]  # of the user's command line

_FILES = (
    *("--ca-file", "--cert-file", "--key-file", "--keyring"),
    *("--registry-config", "--repository-config", "--repository-cache", "--content-cache"),
)
_SETTERS = {"--set", "--set-string", "--set-json", "--set-literal", "--set-file"}
_POST_RENDERER = {"--post-renderer", "--post-renderer-args"}
_ATOMIC = ("--atomic", "--rollback-on-failure")
FOR_PREVIOUS_VALUES = ("--reset-values", "--reuse-values", "--reset-then-reuse-values")
SHORT = {"-f": "--values", "-h": "--help", "-i": "--install", "-l": "--labels", "-n": "--namespace", "-o": "--output"}
PAIR = r"(?:\\.|\{[^}]*\}|[^,])+"  # an escaped comma, or one inside a list, does not end a pair


@dataclass(frozen=True)
class _Row:
    names: Iterable[str]
    has_value: bool = False
    given_to: tuple[Command, ...] = ()  # none: the run itself does what the flag asks for
    verbs: tuple[Verb, ...] = ("upgrade",)
    refusal: str = ""


_WRITING: tuple[Command, ...] = ("install", "upgrade")
_BOTH: tuple[Verb, ...] = ("upgrade", "rollback")
_OWN = "Give it to llmaz-migrate, before the `--`."
_CONNECTION = ("apiserver", "as-group", "as-user", "ca-file", "tls-server-name", "token")
_BY_CONTEXT = "Set it in a kubeconfig context, and give --context NAME."
_TABLE = (
    _Row((*_FILES[:4], "--repo", "--username", "--password"), True, ("fetch",)),
    _Row(_FILES[4:], True, ("fetch",), _BOTH),
    _Row(
        ("--devel", "--insecure-skip-tls-verify", "--pass-credentials", "--plain-http", "--verify"), False, ("fetch",)
    ),
    _Row(_SETTERS, True, ("template", *_WRITING)),
    _Row(("--enable-dns", "--skip-schema-validation", "--disable-openapi-validation"), False, ("template", *_WRITING)),
    _Row(("--timeout", "--burst-limit", "--qps"), True, (*_WRITING, "rollback"), _BOTH),
    _Row(("--no-hooks",), False, (*_WRITING, "rollback"), _BOTH),
    # No --wait in a rollback: it would hang on a StatefulSet's stuck pod, which the run replaces only after Helm.
    _Row(("--wait", "--wait-for-jobs", "--force-conflicts"), False, _WRITING, _BOTH),
    _Row(("--server-side",), True, ("upgrade",), _BOTH),
    _Row(("--labels",), True, _WRITING),
    _Row(("--render-subchart-notes",), False, _WRITING),
    # In an upgrade, the run itself writes the description, upgrades the CRDs and adopts objects.
    _Row(("--description",), True, ("install",)),
    _Row(("--create-namespace", "--skip-crds", "--take-ownership"), False, ("install",)),
    _Row(FOR_PREVIOUS_VALUES),  # Helm is always given all the values, under their new names
    _Row(_POST_RENDERER, True),
    _Row(("--history-max",), True, verbs=_BOTH),  # Helm would prune what a rollback needs
    _Row((*_ATOMIC, "--install", "--dependency-update", "--hide-notes", "--hide-secret")),
    _Row(("--cleanup-on-fail",), verbs=_BOTH),  # the rollback deletes new objects
    _Row(
        ("--force", "--force-replace"),
        verbs=_BOTH,
        refusal="It replaces webhook configurations and Secrets, and their certificates with them.",
    ),
    _Row(("--recreate-pods",), verbs=_BOTH, refusal="It deletes all pods at once, with no hand-over."),
    # The command line reads these.
    _Row(("--values", "--version", "--output"), True, refusal=_OWN),
    _Row(("--dry-run", "--debug", "--help"), verbs=_BOTH, refusal=_OWN),
    _Row(("--kubeconfig", "--namespace"), True, verbs=_BOTH, refusal=_OWN),
    _Row(("--kube-context",), True, verbs=_BOTH, refusal="Give --context to llmaz-migrate, before the `--`."),
    _Row([f"--kube-{each}" for each in _CONNECTION], True, verbs=_BOTH, refusal=_BY_CONTEXT),
    _Row(("--kube-insecure-skip-tls-verify",), verbs=_BOTH, refusal=_BY_CONTEXT),
    _Row(("--color", "--colour"), True, verbs=_BOTH, refusal="Helm's output is not shown. For no color, set NO_COLOR."),
)
_ROWS = {name: row for row in _TABLE for name in row.names}
_FORMS = {
    "--history-max": (r"-?\d+", "a number of revisions, or 0 for no limit"),
    "--server-side": ("true|false|auto", "true, false or auto"),
}
_TRUE, _FALSE = ("true", "t", "1"), ("false", "f", "0")


def validated(words: Sequence[str], verb: Verb = "upgrade") -> tuple[Flag, ...]:
    """The validated flags, with absolute paths, so that a run can be resumed from another folder."""
    return tuple(_flags(iter(words), verb))


def for_command(flags: Sequence[Flag], command: Command) -> list[str]:
    words = ["=".join(flag) for flag in flags if command in _ROWS[flag[0]].given_to]
    waits = is_on(flags, "--wait") and value_of(flags, "--wait") != "hookOnly"
    return [*words, "--wait"] if command == "upgrade" and is_atomic(flags) and not waits else words


def for_requested_rollback(flags: Sequence[Flag]) -> list[str]:
    """The user's own flags of `helm rollback`. The run waits for pods and prunes the history, but sees no Jobs."""
    own = ("--history-max", "--hide-notes", *(() if is_on(flags, "--wait-for-jobs") else ("--wait", "--wait-for-jobs")))
    return ["=".join(flag) for flag in flags if flag[0] not in own]


def value_of(flags: Iterable[Flag], name: str) -> str:
    """The last value given, or empty."""
    return "".join([(), *(flag[1:] for flag in flags if flag[0] == name)][-1])


def is_atomic(flags: Sequence[Flag]) -> bool:
    return any(is_on(flags, name) for name in _ATOMIC)


def server_side(flags: Iterable[Flag]) -> bool | None:
    """None if the release keeps its apply method."""
    return {"true": True, "false": False}.get(value_of(flags, "--server-side"))


def changes_record(flags: Iterable[Flag]) -> bool:
    """Whether a flag asks for a new revision, even with the same chart and values."""
    return any(flag[0] in ("--description", "--labels", "--server-side") for flag in flags)


def setting(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    return tuple(flag for flag in flags if flag[0] in _SETTERS)


def without_render_flags(flags: Iterable[Flag]) -> tuple[Flag, ...]:
    """The flags that do not change what the chart renders."""
    return tuple(flag for flag in flags if flag[0] not in _SETTERS | _POST_RENDERER)


def post_renderer(flags: Sequence[Flag]) -> list[str]:
    """The post-renderer's name and arguments. Empty if there is none."""
    names = [flag[1] for flag in flags if flag[0] == "--post-renderer" and flag[1]]
    return [names[-1], *(flag[1] for flag in flags if flag[0] == "--post-renderer-args")] if names else []


def is_on(flags: Iterable[Flag], name: str) -> bool:
    given = [flag[1:] for flag in flags if flag[0] == name]
    return bool(given) and "".join(given[-1]).lower() not in _FALSE


def resets(flags: Iterable[Flag]) -> bool:
    """Whether --reset-values is given. As in Helm, it overrides the flags that reuse values."""
    return is_on(flags, "--reset-values")


def decides_previous_values(flags: Sequence[Flag]) -> bool:
    return any(is_on(flags, name) for name in FOR_PREVIOUS_VALUES)


def schema_hint(message: str, flags: Iterable[Flag]) -> str:
    if "specifications of the schema" not in message or resets(flags):
        return ""
    return " To drop one of the release's previous values, give the others with -f, and add --reset-values."


def paths_set(flags: Iterable[Flag]) -> Iterator[Path]:
    """The path of each key that a --set flag sets, with list indexes. The flag replaces all below that path."""
    for name, text in setting(flags):
        if name == "--set-json" and (pairs := _json_pairs(text)):
            yield from (path for above, value in pairs for path in ([above] if above else paths.leaves(value)))
            continue
        for pair in re.findall(PAIR, text)[: 1 if name in ("--set-literal", "--set-json") else None]:
            steps = re.findall(r"\[(\d+)\]|((?:\\.|[^.\[])+)", re.split(r"(?<!\\)=", pair)[0])
            yield tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in steps)


def files_set(flags: Iterable[Flag]) -> list[str]:
    pairs = (pair for flag in flags if flag[0] == "--set-file" for pair in flag[1].split(","))
    return [path for pair in pairs if os.path.isabs(path := pair.partition("=")[2])]


def values_set(flags: Iterable[Flag]) -> Iterator[tuple[str, Any]]:
    """Each dotted key, with its value as it was typed."""
    for name, text in setting(flags):
        if name == "--set-json":
            for above, value in _json_pairs(text):
                tree = paths.with_value({}, above, value) if above else value
                yield from ((paths.joined(path), paths.at(tree, path)) for path in paths.leaves(tree))
        else:
            end = ".*" if name == "--set-literal" else r"(?:\\.|[^,])*"
            yield from re.findall(f"({_keys_in(name)})=({end})", text)


def with_keys_renamed(flags: Iterable[Flag], renames: Mapping[str, str]) -> tuple[Flag, ...]:
    def renamed(name: str, text: str) -> list[str]:
        if name == "--set-json":
            return _json_renamed(text, renames)
        return [re.sub(_keys_in(name), lambda key: renames.get(key[0], key[0]), text)]

    each = ([(flag[0], text) for text in renamed(*flag)] if flag[0] in _SETTERS else [flag] for flag in flags)
    return tuple(flag for group in each for flag in group)


def _keys_in(setter: str) -> str:
    """In a literal, a comma does not end the value."""
    return ("^" if setter == "--set-literal" else r"(?:^|(?<=[^\\],))") + r"[\w.-]+(?==)"


def _json_pairs(text: str) -> list[tuple[Path, Any]]:
    """The pairs in `a=1,b={...}`, or in one JSON object. Empty for any other text, which is left to Helm."""
    pairs = []
    with suppress(ValueError):
        if text.lstrip().startswith("{"):
            return [((), json.loads(text))]
        while key := re.match(r",?([\w.-]+)=\s*", text):
            value, end = json.JSONDecoder().raw_decode(text, key.end())
            pairs.append((paths.split(key[1]), value))
            text = text[end:].lstrip()
    return [] if text else pairs


def _json_renamed(text: str, renames: Mapping[str, str]) -> list[str]:
    pairs, moved = [], False
    for above, value in _json_pairs(text):
        taken_out = []
        for old, new in ((paths.split(old), paths.split(new)) for old, new in renames.items()):
            if old == above:
                above, moved = new, True
            elif old[: len(above)] == above and (found := paths.at(value, old[len(above) :])) is not ABSENT:
                value, moved = paths.without(value, old[len(above) :]), True
                taken_out.append((new, found))
        pairs += [(above, value), *taken_out]
    return [(f"{paths.joined(at)}=" if at else "") + json.dumps(each) for at, each in pairs] if moved else [text]


def _flags(words: Iterator[str], verb: Verb) -> Iterator[Flag]:
    for word in words:
        name, equals, value = word.partition("=")
        if not name.startswith("-"):  # not quoted: it may be half of a password
            raise BadInput("A word after CHART is not a flag.", "Give one chart, and Helm's flags after `--`.")
        name = SHORT.get(name, name)
        if name not in takes_value(verb):
            raise BadInput(
                f"{name} is not a flag of {verb}, and cannot be passed to Helm.",
                f"Leave it out.{suggest(name, accepted(verb))} docs/upgrading.md lists the flags.",
            )
        row = _ROWS[name]
        if row.refusal and not row.has_value and value.lower() in _FALSE:
            continue
        if row.refusal:
            raise BadInput(f"{name} cannot be passed to Helm.", f"Leave it out. {row.refusal}")
        if row.has_value and not equals and not (value := next(words, "")):
            raise BadInput(f"Helm's flag {name} needs a value.", f"Write {name}=VALUE.")
        if equals or value:
            _require_form(name, value)
        if value and (name in _FILES or (name == "--post-renderer" and os.sep in value)):
            value = os.path.abspath(value)
        elif value and name == "--set-file":
            pairs = (pair.partition("=") for pair in value.split(","))
            value = ",".join(f"{key}={_file_to_set(path)}" for key, _, path in pairs)
        yield (name, value) if equals or value else (name,)


def _file_to_set(path: str) -> str:
    if re.fullmatch(r"-|/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+", path):
        raise BadInput("--set-file cannot read a pipe, since Helm runs several times.", "Write the text to a file.")
    return path if "://" in path else os.path.abspath(path)


def _require_form(name: str, value: str) -> None:
    """Helm never sees some flags, so it cannot reject their values."""
    form, what = _FORMS.get(name, (".*", ""))
    if not _ROWS[name].has_value and name != "--wait":
        form, what = f"(?i){'|'.join((*_TRUE, *_FALSE))}", "true or false"
    if not re.fullmatch(form, value, re.DOTALL):
        raise BadInput(f"{name} does not accept this value.", f"Give it {what}.")


def takes_value(verb: Verb) -> dict[str, bool]:
    """Every flag of that Helm command, including short and refused ones, and whether it takes the next word."""
    long = {name: row.has_value for name, row in _ROWS.items() if verb in row.verbs}
    return long | {short: long[name] for short, name in SHORT.items() if name in long}


def accepted(verb: Verb = "upgrade") -> dict[str, bool]:
    """Each flag that is honoured, and whether it takes a value."""
    return {name: has_value for name, has_value in takes_value(verb).items() if name not in refused()}


def refused() -> dict[str, str]:
    """Each flag that is never passed on, and why."""
    long = {name: row.refusal for name, row in _ROWS.items() if row.refusal}
    return long | {short: long[name] for short, name in SHORT.items() if name in long}
