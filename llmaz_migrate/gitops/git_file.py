"""Making the change in the user's own copy of the owner, with its comments kept. Nothing is committed or pushed."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from llmaz_migrate.errors import BadInput
from llmaz_migrate.gitops.change import GitChange
from llmaz_migrate.model.actions import Actions, Note, Task
from llmaz_migrate.model.kinds import APPLICATION, APPLICATION_SET
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, dig
from llmaz_migrate.model.patches import patch_between
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.text import paths, reader
from llmaz_migrate.text.splice import splice
from llmaz_migrate.text.writer import write_atomically


def edited(change: GitChange) -> bytes:
    """Raises BadInput unless the file holds the owner once, in a form that can be edited."""
    file = reader.read_file(change.file)
    text, documents = file.text, reader.parse_all(file.text, change.file)
    wanted = {change.owner, *(change.version_in[:1] if change.version_in else ())}
    own = [(span, obj) for span, obj in documents if any(_is(ref, obj, change.generator) for ref in wanted)]
    for ref in sorted(wanted):
        if (number := sum(_is(ref, obj, change.generator) for _, obj in own)) != 1:
            remedy = f"Give --git-file the file that has {some(sorted(wanted))}, or leave it out."
            raise BadInput(f"{change.file} holds {ref} {counted(number, 'time')}.", remedy)
    for span, obj in reversed(own):
        try:
            made = change.made_in(obj)
        except yaml.YAMLError:  # values that are a template
            raise _filled_in(change) from None
        replaced = (paths.at(obj, path) for path in paths.leaves(patch_between(obj, made)))
        if "sops" in obj or any(re.search(r"\{\{|\$\{", each) for each in replaced if isinstance(each, str)):
            raise _filled_in(change)
        text = text[: span.start] + splice(text[span], made) + text[span.stop :]
    return file.encoded(text)


def edit(change: GitChange, live: Live) -> Actions:
    yield _Editing(change) if os.path.isfile(change.file) else Note(f"{change.file} is not here, so it is not edited.")


@dataclass(frozen=True)
class _Editing(Task):
    change: GitChange = field(repr=False)

    @property
    def why(self) -> str:
        return f"make the change for Git in {self.change.file}"

    def run(self, pulse: Callable[[], None]) -> None:
        write_atomically(Path(self.change.file), edited(self.change))


def _filled_in(change: GitChange) -> BadInput:
    return BadInput(
        f"In {change.file}, what must change is encrypted, or filled in from elsewhere.",
        "Leave out --git-file, and make the change that the run prints.",
    )


def _is(ref: Ref, obj: Any, generator: str) -> bool:
    """A kustomization may add the namespace. An ApplicationSet's template does not spell the name."""
    if dig(obj, "kind") == APPLICATION_SET.name:
        return (
            ref.kind == APPLICATION
            and dig(obj, "metadata", "name") == generator
            and bool(dig(obj, "spec", "template", "spec"))
        )
    named = (dig(obj, "kind"), dig(obj, "metadata", "name")) == (ref.kind.name, ref.name)
    return named and isinstance(obj.get("spec"), dict) and dig(obj, "metadata", "namespace") in (None, ref.namespace)
