"""What the blocks of one page share: how objects are named, and which ones the page saves first."""

import os
import shlex
from dataclasses import dataclass, field
from itertools import groupby

from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.runbook.filters import Filter
from llmaz_migrate.runbook.unfit import NotByHand

# A command substitution would drop a line break, so it has a variable.
NEWLINE_DEFINITION = "newline='\n'"


@dataclass
class Script:
    before: Live  # the cluster as it was when the page was printed
    found: tuple[Ref, ...]  # what the run is about
    run_id: str
    move: Move | None = None  # in the direction being written
    saved: dict[Ref, Obj] = field(default_factory=dict)
    made: dict[Ref, Obj] = field(default_factory=dict)
    written: dict[Ref, None] = field(default_factory=dict)  # in order

    def call(self, function: str, *arguments: object) -> str:
        return " ".join([function, *map(self._argument, arguments)])

    def _argument(self, value: object) -> str:
        if isinstance(value, Filter):
            return shlex.quote(str(value))  # our own jq keeps its line breaks; the JSON that it quotes has none
        return shell_word(self._name(value) if isinstance(value, Ref) else str(value))

    def _name(self, ref: Ref) -> str:
        if ref.cluster:
            raise NotByHand(f"{ref} is in another cluster")
        return f"{self.before.plural(ref.kind)}.{ref.kind.group}".rstrip(".") + f"/{ref.namespace}/{ref.name}"

    def save(self, ref: Ref) -> Obj:
        """Have the page keep a copy of `ref` before it changes anything."""
        if not (found := self.before.get(ref)):
            raise NotByHand(f"it needs a copy of {ref}, which does not exist yet")
        return self.saved.setdefault(ref, found)

    def saving(self) -> list[str]:
        return [self.call("save", ref, _version(obj)) for ref, obj in self.saved.items()]


def _version(obj: Obj) -> str:
    """The generation where there is one, since a status changes all the time."""
    metadata = obj["metadata"]
    return f"{metadata['uid']}@{metadata.get('generation', metadata['resourceVersion'])}"


def shell_word(text: str) -> str:
    """`text` as one shell word, on one line and in printable characters: safe to paste, also in a here-document."""
    return "".join(_part("".join(run), printable) for printable, run in groupby(text, str.isprintable)) or "''"


def _part(text: str, printable: bool) -> str:
    return shlex.quote(text) if printable else "".join(map(_unprintable, text))


def _unprintable(character: str) -> str:
    octal = "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
    return '"$newline"' if character == "\n" else f"\"$(printf '{octal}')\""
