"""A release's manifest, edited so that every byte that need not change stays."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.text.plain import load_plain
from llmaz_migrate.text.splice import splice

_SEPARATOR = re.compile(r"^(?=---[ \t]*\r?$)", re.MULTILINE)
# A CRD's schemas are megabytes that no edit concerns, so they are set aside unparsed.
_SCHEMAS = re.compile(r"^  versions:\n(?:(?:   |  - |[ ]*(?=\n))[^\n]*\n)+", re.MULTILINE)
_SOURCE = re.compile(r"^# Source: (.*)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Document:
    outline: str
    schemas: str
    obj: Obj  # empty for a document of comments alone

    @property
    def text(self) -> str:
        return self.outline.replace(_in_place_of(self.schemas), self.schemas, 1) if self.schemas else self.outline

    @property
    def source(self) -> str:
        """The chart's file that it came from, unless a post-renderer has dropped that comment."""
        return named[1] if (named := _SOURCE.search(self.outline)) else ""

    @property
    def subchart(self) -> tuple[str, ...]:
        """The path of the values of the subchart that it came from."""
        return tuple(self.source.partition("/templates/")[0].split("/charts/")[1:])

    def whole(self) -> Obj:
        """With a CRD's schemas."""
        return self.obj | {"spec": self.obj["spec"] | _parsed(self.schemas)} if self.schemas else self.obj

    def ref(self, namespace: str) -> Ref:
        """`namespace` is the one that a document naming none goes to: the release's, or "" if cluster-scoped."""
        named = Ref.of(self.obj)
        return named.kind.ref(str(named.name), str(named.namespace or namespace))

    def is_for(self, ref: Ref, release_namespace: str) -> bool:
        if not self.obj:
            return False
        own = self.ref(release_namespace)
        same = (own.kind.group, own.kind.name, own.name) == (ref.kind.group, ref.kind.name, ref.name)
        return same and ref.namespace in ("", own.namespace)

    def saying(self, obj: Obj) -> "Document":
        return self if obj == self.obj else Document(splice(self.outline, obj), self.schemas, obj)


@lru_cache(maxsize=4)
def parse(manifest: str) -> tuple[Document, ...]:
    return tuple(_document(text) for text in _SEPARATOR.split(manifest) if text)


def document_of(obj: Obj) -> Document:
    return Document(f"---\n{json.dumps(obj, ensure_ascii=False)}\n", "", obj)


def render(documents: list[Document]) -> str:
    texts = [document.text for document in documents]
    for at in range(1, len(texts)):  # a document that came from another manifest may lack what parts them
        texts[at - 1] += "" if texts[at - 1].endswith("\n") else "\n"
        texts[at] = texts[at] if _SEPARATOR.match(texts[at]) else f"---\n{texts[at]}"
    return "".join(texts)


@lru_cache(maxsize=64)
def _parsed(schemas: str) -> Obj:
    return dict(load_plain(schemas))


def _in_place_of(schemas: str) -> str:
    """With as many versions, since that decides whether its conversion is ever called."""
    dashes = re.findall(r"^ *- ", schemas, re.MULTILINE)
    return f"  versions: [{', '.join('set-aside' for each in dashes if each == dashes[0])}]\n"


def _document(text: str) -> Document:
    schemas = _SCHEMAS.search(text) if "\nkind: CustomResourceDefinition\n" in text else None
    outline = text[: schemas.start()] + _in_place_of(schemas.group()) + text[schemas.end() :] if schemas else text
    obj = load_plain(outline)
    complete = dig(obj, "apiVersion") and dig(obj, "kind") and dig(obj, "metadata", "name") is not None
    return Document(outline, schemas.group() if schemas else "", obj if complete else {})
