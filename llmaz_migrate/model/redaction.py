"""Hiding secret values in everything that is shown."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, Deferred
from llmaz_migrate.model.objects import Obj, Ref, dig

HIDDEN = "(hidden)"
HIDDEN_NEW = "(hidden, new)"
_SENSITIVE = r"(?:token|secret|passw(?:or)?d|passphrase|credential|(?:api|access|private)[-_]?key|auth(?:orization)?\b)"
_SENSITIVE_NAME = re.compile(
    rf"{_SENSITIVE}|(?:^|[._-])(?:pwd|salt)$|_(?:key|pass|dsn)$|webhook_?url|(?-i:(?<=[a-z])(?<!topology)Key$)",
    re.IGNORECASE,
)
_NAMES_A_SECRET = re.compile(r"(?:existing\w*secret|secret(?:name|ref|keyref)|pullsecrets)$", re.IGNORECASE)
_SENSITIVE_FLAG = re.compile(rf"--?[\w.-]*{_SENSITIVE}", re.IGNORECASE)
_IN_TEXT = (
    (re.compile(r"-----BEGIN [A-Z0-9 ]+-----.*?(?:-----END [A-Z0-9 ]+-----|\Z)", re.DOTALL), HIDDEN),
    (re.compile(r"LS0tLS1CRUdJTi[\w+/=]+"), HIDDEN),  # the same in base64
    (re.compile(r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"), HIDDEN),
    (re.compile(r"(?<=://)[^/\s:]*:(?!\d+/)[^\s\"']+(?=@(?!sha256:))"), HIDDEN),  # a password may hold / and @
)
_USERINFO = re.compile(r"(?<=://)[^/\s]+@")  # a token often stands there alone
_ASSIGNMENT = re.compile(rf"({_SENSITIVE}[\"']?\s*[=:]\s*)\S[^\n]*", re.IGNORECASE)
_COMMON_LABELS = ("/component", "/name", "/instance", "/version", "/part-of", "/managed-by")  # whatever their domain
_ALWAYS = ("caBundle", marks.LAST_APPLIED, "managedFields")


Path = tuple[Any, ...]
_SHORTEST = 4  # hiding a shorter text wherever it occurs would leave nothing to read


def scrubbed(text: str) -> str:
    for pattern, replacement in _IN_TEXT:
        text = pattern.sub(replacement, text)
    return text


def without_credentials(text: str) -> str:
    """URLs with no user before the host, and no query, which may be a signature."""
    return re.sub(r"(://[^\s?\"]*)\?[^\s\"]*", r"\1", _USERINFO.sub("", scrubbed(text)))


def is_secret(ref: Ref) -> bool:
    """Whether the object's data may be neither shown nor hashed. A release record holds the release's values."""
    return ref.kind == kinds.SECRET or (ref.kind == kinds.CONFIG_MAP and ref.name.startswith(marks.RECORD_PREFIX))


def sides(change: Change) -> tuple[Obj | None, Obj | None]:
    """A Change's before and after, with secret values hidden."""
    whole_copy = change.target.kind == kinds.CONFIG_MAP and change.verb == "create"
    hide_data = is_secret(change.target) or whole_copy
    before, after = (_hiding(each, change.hidden) for each in (change.before, change.after))
    return _masked_fields(before, hide_data), _masked_fields(after, hide_data)


def masked(obj: Obj) -> Obj:
    """A whole object, with secret values hidden."""
    return _masked_fields(obj, obj["kind"] == kinds.SECRET.name) or {}


def with_changes_marked(before: Any, after: Any, shown_before: Any, shown: Any) -> Any:
    """`shown`, which is `after` masked, with HIDDEN_NEW for each hidden value that differs from `before`."""
    if before == after:
        return shown
    sides = before, after, shown_before
    if isinstance(shown, dict) and all(isinstance(each, dict) for each in sides):
        return {
            key: with_changes_marked(before.get(key), after.get(key), shown_before.get(key), inner)
            for key, inner in shown.items()
        }
    if isinstance(shown, list) and all(isinstance(each, list) for each in sides):
        return [_item_marked(before, item, shown_before, its) for item, its in zip(after, shown, strict=True)]
    if not (isinstance(shown, str) and isinstance(shown_before, str) and HIDDEN in shown_before):
        return shown
    old, new, rows_before, rows = (str(each).split("\n") for each in (*sides, shown))
    if len(rows) == len(new) > 1:
        changed = (row in rows_before and line not in old for line, row in zip(new, rows, strict=True))
        marked = (row.replace(HIDDEN, HIDDEN_NEW) if each else row for row, each in zip(rows, changed, strict=True))
        return "\n".join(marked)
    differs = shown == shown_before or (len(new) > 1 and {*old} - {*rows_before} != {*new} - {*rows})
    return shown.replace(HIDDEN, HIDDEN_NEW) if differs else shown


def _item_marked(before: list[Any], item: Any, shown_before: list[Any], shown: Any) -> Any:
    name = dig(item, "name")
    for old, its in zip(before, shown_before, strict=True) if item not in before else ():
        if its == shown or (name and dig(old, "name") == name):
            return with_changes_marked(old, item, its, shown)
    return shown


def is_sensitive(name: str) -> bool:
    return bool(_SENSITIVE_NAME.search(name)) and not name.endswith(_COMMON_LABELS)


def names_a_secret(name: str) -> bool:
    """Whether a field of this name holds a Secret's name, and not its data."""
    return bool(_NAMES_A_SECRET.search(name))


def _hiding(value: Any, texts: Collection[str]) -> Any:
    if texts and isinstance(value, dict):
        return {key: _hiding(inner, texts) for key, inner in value.items()}
    if texts and isinstance(value, list):
        return [_hiding(item, texts) for item in value]
    return without_texts(value, sorted(texts, key=len, reverse=True)) if isinstance(value, str) else value


def _masked_fields(fields: Obj | None, hide_data: bool) -> Obj | None:
    if fields is None:
        return None
    data = ("data", "stringData", "binaryData") if hide_data else ()
    shown = redacted(fields | {key: dict.fromkeys(fields[key], HIDDEN) for key in data if fields.get(key)})
    return dict(_hidden_by_name(shown))


def _hidden_by_name(value: Any, name: str = "") -> Any:
    """Hides values by the name of their field, since a plan may patch any field, such as a `password`."""
    if isinstance(value, dict):
        return {key: _hidden_by_name(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_hidden_by_name, value))
    return HIDDEN if value and isinstance(value, str) and is_sensitive(name) and not names_a_secret(name) else value


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        named_secret = isinstance(value.get("name"), str) and _SENSITIVE_NAME.search(value["name"])
        hidden = (*_ALWAYS, "value") if named_secret else _ALWAYS
        return {key: HIDDEN if key in hidden and inner else redacted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        after_flag = [False, *(isinstance(item, str) and bool(_SENSITIVE_FLAG.fullmatch(item)) for item in value)]
        return [HIDDEN if hide else redacted(item) for item, hide in zip(value, after_flag, strict=False)]
    if isinstance(value, str):
        return _ASSIGNMENT.sub(rf"\1{HIDDEN}", _USERINFO.sub(f"{HIDDEN}@", scrubbed(value)))
    return HIDDEN if isinstance(value, Deferred) else value


def secret_texts(objects: Iterable[Obj], values: Iterable[Obj] = (), more: Iterable[str] = ()) -> list[str]:
    """The secret strings and their base64 forms, the longest first: to hide them in a URL, a log or notes too."""
    found = {*more, *(str(text) for each in values for path, text in scalars(each) if holds_secret(path, text))}
    names = {"true", "false"}
    for obj in objects:
        names.add(str(dig(obj, "metadata", "name")))
        found.update(_texts_in(obj) if obj["kind"] == kinds.SECRET.name else ())
    found |= {line.strip() for text in found for line in text.splitlines()}  # a chart may indent them
    texts = {text for text in found - names if len(text) >= _SHORTEST}
    packed = {base64.b64encode(text.encode(errors="replace")).decode() for text in texts}
    return sorted(texts | packed, key=len, reverse=True)


def without_texts(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def is_private(path: Path) -> bool:
    return any(isinstance(key, str) and is_sensitive(key) for key in path)


def holds_secret(path: Path, value: Any) -> bool:
    is_text = value != "" and not isinstance(value, dict | list | bool | None)
    return is_text and is_private(path) and not any(names_a_secret(str(key)) for key in path)


def scalars(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each scalar with its path. An environment variable's name counts as part of its value's path."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from scalars(inner, (*path, value.get("name") if key == "value" else None, key))
    elif isinstance(value, list):
        for item in value:
            yield from scalars(item, path)
    else:
        yield path, value


def _texts_in(secret: Obj) -> Iterator[str]:
    yield from map(str, dig(secret, "stringData", default={}).values())
    for packed in dig(secret, "data", default={}).values():
        with suppress(ValueError):
            yield base64.b64decode(str(packed)).decode()
