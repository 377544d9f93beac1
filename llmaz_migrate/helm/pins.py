"""Fields that a chart fills at random, pinned to one value in every rendering of a run."""

import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pydantic import Field

from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.text import paths

# A certificate or a key, as it is or in base64.
PEM = re.compile(r"-----BEGIN [A-Z0-9 ]+-----.*?-----END [A-Z0-9 ]+-----|LS0tLS1CRUdJTi[A-Za-z0-9+/=]+", re.DOTALL)


class Pin(Frozen):
    ref: Ref
    path: tuple[str | int, ...]
    """A Secret's key is always under `data`."""
    text: str = Field(repr=False)
    """In base64, since a Secret may hold any bytes."""
    secrets: tuple[str, ...] = Field(default=(), repr=False)
    """The generated parts of the text, in base64 too."""
    with_certificates: bool = False
    """Whether certificates in the text are pinned too. Otherwise each rendering keeps its own."""

    def on(self, obj: Obj) -> Obj | None:
        """The object with the pinned value. None if it has no such field."""
        in_secret = self.ref.kind == kinds.SECRET and self.path[0] == "data"
        as_string = in_secret and self.path[1] in (obj.get("stringData") or {})
        path = ("stringData", self.path[1]) if as_string else self.path
        if not isinstance(found := paths.at(obj, path), str):
            return None
        packed = in_secret and not as_string
        renewed = iter(() if self.with_certificates else PEM.findall(decoded(found) if packed else found))
        text = PEM.sub(lambda previous: next(renewed, previous[0]), decoded(self.text))
        return paths.with_value(obj, path, encoded(text) if packed else text)


def pinned(documents: Iterable[Document], pins: Sequence[Pin], namespace: str) -> list[Document]:
    def edited(document: Document) -> Obj:
        obj = document.obj
        for pin in (pin for pin in pins if document.is_for(pin.ref, namespace)):
            obj = pin.on(obj) or obj
        return obj

    return [document.with_object(edited(document)) for document in documents]


def secrets_in(pins: Iterable[Pin]) -> set[str]:
    return {decoded(each) for pin in pins for each in pin.secrets}


def require_fields(documents: Sequence[Document], pins: Sequence[Pin], namespace: str) -> None:
    """Raises if a pinned field has moved since the run was planned, since it would get a new password."""
    for pin in pins:
        if not any(each.is_for(pin.ref, namespace) and pin.on(each.obj) for each in documents):
            raise LookupError(f"the chart no longer renders {paths.joined(pin.path)} of {pin.ref}")


def encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()


def decoded(packed: str) -> str:
    """The decoded text. Empty if `packed` is not base64."""
    with suppress(ValueError):
        return base64.b64decode(packed).decode(errors="surrogateescape")
    return ""
