"""A release's manifest, edited so that every byte that need not change stays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.text.plain import dump_json, load_plain
from llmaz_migrate.text.splice import splice

_SEPARATOR = re.compile(r"^(?=---(?:[ \t]+#.*)?[ \t]*\r?$)", re.MULTILINE)
# A CRD's schemas are megabytes that no edit concerns, so they are set aside unparsed.
_SCHEMAS = re.compile(r"^  versions:\n(?:(?:   |  - |[ ]*(?=\n))[^\n]*\n)+", re.MULTILINE)
_SOURCE = re.compile(r"^# Source: (.*)$", re.MULTILINE)
# Annotations that Helm reads on a List, and not on its items.
_OF_A_DOCUMENT = ("helm.sh/hook", "helm.sh/resource-policy", "postrenderer.helm.sh/")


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
        """The object, with a CRD's schemas."""
        return self.obj | {"spec": self.obj["spec"] | _parsed(self.schemas)} if self.schemas else self.obj

    def ref(self, namespace: str) -> Ref:
        """`namespace` is the default for a document that names none: the release's, or "" if cluster-scoped."""
        named = Ref.of(self.obj)
        return named.kind.ref(str(named.name), str(named.namespace or namespace))

    def is_for(self, ref: Ref, release_namespace: str) -> bool:
        if not self.obj:
            return False
        own = self.ref(release_namespace)
        same = (own.kind.group, own.kind.name, own.name) == (ref.kind.group, ref.kind.name, ref.name)
        return same and ref.namespace in ("", own.namespace)

    def with_object(self, obj: Obj) -> "Document":
        return self if obj == self.obj else Document(splice(self.outline, obj), self.schemas, obj)


@lru_cache(maxsize=4)
def parse(manifest: str) -> tuple[Document, ...]:
    """Helm applies a List item by item, so each item becomes a document."""
    return tuple(document for text in _SEPARATOR.split(manifest) if text for document in _documents(text))


def document_of(obj: Obj) -> Document:
    return Document(f"---\n{dump_json(obj)}\n", "", obj)


def render(documents: list[Document]) -> str:
    texts = [document.text for document in documents]
    for at in range(1, len(texts)):  # a document from another manifest may lack its separator
        texts[at - 1] += "" if texts[at - 1].endswith("\n") else "\n"
        texts[at] = texts[at] if _SEPARATOR.match(texts[at]) else f"---\n{texts[at]}"
    return "".join(texts)


@lru_cache(maxsize=64)
def _parsed(schemas: str) -> Obj:
    return dict(load_plain(schemas))


def _in_place_of(schemas: str) -> str:
    """A placeholder with as many versions, since that decides whether the conversion webhook is ever called."""
    dashes = re.findall(r"^ *- ", schemas, re.MULTILINE)
    return f"  versions: [{', '.join('set-aside' for each in dashes if each == dashes[0])}]\n"


def _documents(text: str) -> Iterator[Document]:
    schemas = _SCHEMAS.search(text) if "\nkind: CustomResourceDefinition\n" in text else None
    outline = text[: schemas.start()] + _in_place_of(schemas.group()) + text[schemas.end() :] if schemas else text
    obj = load_plain(outline)
    if _is_list(obj) and (items := list(_items(obj))):
        source = f"{named[0]}\n" if (named := _SOURCE.search(text)) else ""
        for item in items:
            yield Document(document_of(item).text.replace("\n", f"\n{source}", 1), "", _if_complete(item))
    else:
        yield Document(outline, schemas.group() if schemas else "", {} if _is_list(obj) else _if_complete(obj))


def _if_complete(obj: Any) -> Obj:
    complete = dig(obj, "apiVersion") and dig(obj, "kind") and dig(obj, "metadata", "name") is not None
    return obj if complete else {}


def _is_list(obj: Any) -> bool:
    """A custom kind may end in List too, as AccessList does."""
    kind = str(dig(obj, "kind"))
    return kind == "List" or (kind.endswith("List") and "items" in obj)


def _items(of: Obj) -> Iterator[Obj]:
    """An item of a ConfigMapList need not say that it is a ConfigMap."""
    implied = {"apiVersion": of.get("apiVersion"), "kind": of["kind"].removesuffix("List")}
    shared = {key: value for key, value in annotations_of(of).items() if key.startswith(_OF_A_DOCUMENT)}
    for item in (implied | each for each in of.get("items") or () if isinstance(each, dict)):
        item = merged(item, {"metadata": {"annotations": shared}}) if shared else item
        yield from _items(item) if _is_list(item) else [item]
