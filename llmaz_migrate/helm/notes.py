"""A chart's NOTES.txt, as Helm has recorded it."""

import re
from collections.abc import Iterable

from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.redaction import HIDDEN, is_sensitive, names_a_secret, scrubbed, secret_texts

# Not a command that fetches one, as in `PASSWORD=$(kubectl get ...)`.
_STATED = re.compile(r"""([\w.-]+)((?: is)?[ \t]*[=:][ \t]*["']?)([^\s"'$<{(`]{6,})(?=["']?[ \t]*$)""", re.MULTILINE)
_PUBLIC_KEY = re.compile(r"(?:user(?:[-_]?name)?|host|port|database)$", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[a-z]{1,10}")


def shown(record: Record) -> str:
    """The notes with secrets hidden: they may print a password from the values or a Secret, or generate one."""
    if not (notes := str(dig(record.release, "info", "notes", default="")).strip("\n").rstrip()):
        return ""
    texts = (record.manifest, *(each["manifest"] for each in record.release.get("hooks") or ()))
    objects = (each.obj for text in texts for each in manifest.parse(text) if each.obj)
    notes = without_secrets(notes, objects, [record.release.get("config") or {}])

    def masked(said: re.Match[str]) -> str:
        return f"{said[1]}{said[2]}{HIDDEN}" if is_sensitive(said[1]) and not names_a_secret(said[1]) else said[0]

    printable = (each for each in _STATED.sub(masked, scrubbed(notes)) if each.isprintable() or each in "\n\t")
    return "".join(printable)


def without_secrets(notes: str, objects: Iterable[Obj], values: Iterable[Obj]) -> str:
    """A password that is a plain word, such as `admin`, stays where it is part of a name, such as `admin-password`."""
    for secret in secret_texts(map(_without_public_keys, objects), values):
        if _PLAIN_WORD.fullmatch(secret):
            notes = re.sub(rf"(?<!\w[-_.]){secret}(?!-?\w)", HIDDEN, notes)
        else:
            notes = notes.replace(secret, HIDDEN)
    return notes


def _without_public_keys(obj: Obj) -> Obj:
    """A Secret often holds a user's or a host's name beside the password, and the notes' commands need those."""

    def private(data: Obj) -> Obj:
        return {key: text for key, text in data.items() if is_sensitive(str(key)) or not _PUBLIC_KEY.search(str(key))}

    if obj["kind"] != kinds.SECRET.name:
        return obj
    return obj | {field: private(obj.get(field) or {}) for field in ("data", "stringData")}
