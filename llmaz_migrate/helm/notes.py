"""A chart's NOTES.txt, as Helm has recorded it."""

import re

from llmaz_migrate.helm import manifest
from llmaz_migrate.helm.records import Record
from llmaz_migrate.model.objects import dig
from llmaz_migrate.model.redaction import HIDDEN, is_sensitive, names_a_secret, scrubbed, secret_texts, without_texts

# Not a command that fetches one, as in `PASSWORD=$(kubectl get ...)`.
_STATED = re.compile(r"""([\w.-]+)((?: is)?[ \t]*[=:][ \t]*["']?)([^\s"'$<{(`]{6,})(?=["']?[ \t]*$)""", re.MULTILINE)


def shown(record: Record) -> str:
    """The notes with secrets hidden: they may print a password from the values or a Secret, or generate one."""
    if not (notes := str(dig(record.release, "info", "notes", default="")).strip("\n").rstrip()):
        return ""
    texts = (record.manifest, *(each["manifest"] for each in record.release.get("hooks") or ()))
    objects = (each.obj for text in texts for each in manifest.parse(text) if each.obj)
    notes = without_texts(notes, secret_texts(objects, [record.release.get("config") or {}]))

    def masked(said: re.Match[str]) -> str:
        return f"{said[1]}{said[2]}{HIDDEN}" if is_sensitive(said[1]) and not names_a_secret(said[1]) else said[0]

    printable = (each for each in _STATED.sub(masked, scrubbed(notes)) if each.isprintable() or each in "\n\t")
    return "".join(printable)
