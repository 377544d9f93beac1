"""YAML text to a tree of nodes with positions, and nodes to values.

PyYAML's own composer recurses without a limit, in C as far as a crash, and forgets where an alias
stood. This one is built on the parser's events instead.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_FILE_VALUES = 100_000
# For what a cluster or a journal holds. Never lower it: a run that has begun must be able to finish.
MAX_VALUES = 1_000_000
_CHARACTERS_A_VALUE = 1024  # so that aliases of one long text count too

_TAG = "tag:yaml.org,2002:"
_RESOLVERS = yaml.SafeLoader.yaml_implicit_resolvers
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_CONVERT = {name: getattr(_CONSTRUCTOR, f"construct_yaml_{name}") for name in ("null", "bool", "int", "float")}
_TEXT_TAGS = ("str", "timestamp", "binary")
# Helm and Kubernetes read YAML with go-yaml, which has no base 60: 12:30 is text.
_BASE_60 = re.compile(r"[-+]?[0-9][0-9_]*:")
_GO_BOOLEANS = {"y": True, "Y": True, "n": False, "N": False}
_GO_INTEGER = re.compile(r"[-+]?0([oO][0-7]+|[xX][0-9a-fA-F]+|[bB][01]+)")
_GO_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")

BLOCK_STYLES = ("|", ">")
_LINE_END = re.compile(r"\r?\n|\Z")


class Invalid(yaml.YAMLError):
    """An error in YAML text. The message never quotes a value."""

    def __init__(self, line: int, cause: str, remedy: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause
        self.remedy = remedy


@dataclass(slots=True, eq=False)
class Node:
    event: Any  # the parser's event that began it
    start: int  # an index into the text, as `end` is
    end: int
    line: int
    children: list["Node"] = field(default_factory=list)  # of a mapping: key, value, key, value
    target: "Node | None" = None  # of an alias
    size: int = 1  # how many values, and how deep, with aliases expanded
    height: int = 0

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, yaml.SequenceStartEvent)

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.event, yaml.ScalarEvent)

    @property
    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))


def events(text: str) -> Iterator[Any]:
    return iter(yaml.parse(text, yaml.CSafeLoader))


def compose(text: str, most: int = MAX_VALUES) -> Node | None:
    """The one document in `text`; empty ones around it do not count."""
    documents = compose_all(text, most)
    filled = [node for node in documents if node.end > node.start]
    if len(filled) > 1:
        raise Invalid(filled[1].line, "a second YAML document starts here", "Keep one document in a file.")
    return next(iter(filled or documents), None)


@lru_cache(maxsize=1)  # an edit reads the same text several times
def compose_all(text: str, most: int = MAX_VALUES) -> list[Node]:
    """Callers share the nodes, and must not change them."""
    return list(_documents(text, most))


def _documents(text: str, most: int) -> Iterator[Node]:
    open_nodes: list[Node] = []
    anchors: dict[str, Node] = {}
    values = 0
    for event in events(text):
        if isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            node.end = getattr(event.end_mark, "index", node.end)
            node.size += sum(child.size for child in node.children)
            node.height = 1 + max((child.height for child in node.children), default=0)
        elif isinstance(event, yaml.NodeEvent):
            node, opens = _node(event), isinstance(event, yaml.CollectionStartEvent)
            if isinstance(event, yaml.AliasEvent):
                _follow(node, anchors, open_nodes)
            elif event.anchor:
                anchors[event.anchor] = node
            values += node.size
            if values > most:
                remedy = "Use fewer aliases." if node.target else "Check that it is the right file, or split it."
                raise Invalid(node.line, f"more than {most:,} keys and values, with aliases expanded", remedy)
            if len(open_nodes) + node.height + opens > MAX_DEPTH:
                raise Invalid(node.line, f"nested more than {MAX_DEPTH} levels deep", "Flatten it.")
            if opens:
                open_nodes.append(node)
                continue
        else:
            anchors.clear()  # they end with their document
            continue
        if open_nodes:
            open_nodes[-1].children.append(node)
        else:
            yield node


def _node(event: Any) -> Node:
    node = Node(event, event.start_mark.index, event.end_mark.index, event.start_mark.line + 1)
    node.size += len(getattr(event, "value", "")) // _CHARACTERS_A_VALUE
    event.start_mark = event.end_mark = None  # they would take as much memory as all the rest
    return node


def _follow(alias: Node, anchors: dict[str, Node], open_nodes: list[Node]) -> None:
    target = anchors.get(alias.event.anchor)
    if target is None:
        raise Invalid(alias.line, "this alias has no anchor before it", "Quote a value that starts with *.")
    if target in open_nodes:
        raise Invalid(alias.line, "this alias is inside its own anchor", "Write the value out.")
    alias.target, alias.size, alias.height = target, target.size, target.height


@dataclass(frozen=True, slots=True)
class Builder:
    """Builds values from nodes. Each alias becomes a copy, so editing one place never edits another."""

    plain_as_text: bool = False
    allow_duplicates: bool = True
    keys_as_text: bool = False
    as_go: bool = True  # a bare y or 1e3 is typed too, as Helm and Kubernetes read it

    def value(self, node: Node | None) -> Any:
        if node is None:
            return None
        node = node.target or node
        if node.is_scalar:
            value = self._scalar(node)
            is_bare_text = isinstance(value, str) and not (node.event.style or node.event.tag)
            return typed_in_go(value) if is_bare_text and self.as_go and not self.plain_as_text else value
        if node.event.tag not in (None, "!", _TAG + ("map" if node.is_mapping else "seq")):
            raise _unknown_tag(node)
        if node.is_list:
            return [self.value(child) for child in node.children]
        return {key: self.value(value) for key, (_, value) in self.entries(node).items()}

    def entries(self, mapping: Node) -> dict[Any, tuple[Node, Node]]:
        """The effective key and value nodes, with merge keys resolved. As in go-yaml, << overrides keys before it."""
        counted: dict[Any, tuple[Node, Node]] = {}
        own: dict[Any, tuple[Node, Node]] = {}
        for key, value in mapping.pairs:
            if is_merge_key(key):
                sources = value.target or value
                for source in reversed(sources.children) if sources.is_list else [sources]:
                    if not (source.target or source).is_mapping:
                        raise Invalid(key.line, "<< can merge only mappings", "Point it at a mapping.")
                    counted |= self.entries(source.target or source)
                continue
            if not (key.target or key).is_scalar:
                raise Invalid(key.line, "a key is a list or a mapping", "Quote a value that starts with { or [.")
            name = self.key(key)
            if name in own and not self.allow_duplicates:
                cause = f"this key was given already on line {own[name][0].line}"
                raise Invalid(key.line, cause, "Remove one of the two.")
            counted[name] = own[name] = (key, value)
        return counted

    def key(self, node: Node) -> Any:
        """With `keys_as_text`, the key after Helm's conversion of YAML to JSON."""
        if not self.keys_as_text:
            return self._scalar(node.target or node)
        name = self.value(node)
        if isinstance(name, float):
            return f"{name:g}"
        return str(name).lower() if isinstance(name, bool) else str(name)

    def _scalar(self, node: Node) -> Any:
        text, tag = node.event.value, node.event.tag
        if tag is None and not node.event.style:
            kind = _implied_type(text)
            if self.plain_as_text and kind != "null":
                return text
        else:
            kind = "str" if tag in (None, "!") else tag.removeprefix(_TAG)
        if kind in _TEXT_TAGS:
            return text
        if kind not in _CONVERT:
            raise _unknown_tag(node)
        try:
            return _CONVERT[kind](yaml.ScalarNode(_TAG + kind, text))
        except (ValueError, LookupError):
            if tag is None:
                return text  # only looks like a number, as 0x_ does
            raise Invalid(node.line, f"the value is not a valid !!{kind}", "Correct it, or remove the tag.") from None


class Layout:
    """Positions in the text that the parser does not report."""

    def __init__(self, text: str) -> None:
        self._text = text

    def end(self, node: Node) -> int:
        """The end of the node's own text. The parser's end of a block includes the comments after it."""
        if node.children and not node.event.flow_style:
            return self.end(node.children[-1])
        if node.is_scalar and node.event.style in BLOCK_STYLES:
            body = self._text[node.start : node.end]
            kept_blank_lines = node.event.value.endswith("\n\n")
            trailing = r"\r?\n *\Z" if kept_blank_lines else r"(\r?\n *)+\Z"
            return node.start + len(re.sub(trailing, "", body))
        return node.end

    def dash(self, item: Node) -> int:
        position = item.start
        while position > 0:
            line_start = position - self.column(position)
            if found := re.match(r"[ :?-]*-(?=\s|$)", self._text[line_start:position]):
                return line_start + found.end() - 1
            position = line_start - 1
        return 0

    def column(self, position: int) -> int:
        return position - self._text.rfind("\n", 0, position) - 1

    def line_end(self, position: int) -> int:
        found = _LINE_END.search(self._text, position)
        return found.start() if found else len(self._text)

    def starts_line(self, position: int) -> bool:
        return not self._text[position - self.column(position) : position].strip()


def is_merge_key(key: Node) -> bool:
    return key.is_scalar and key.event.value == "<<" and not key.event.style


def typed_in_go(text: str) -> Any:
    """What go-yaml makes of a bare scalar that is text to PyYAML."""
    if text[:1] not in "+-.0123456789":
        return _GO_BOOLEANS.get(text, text)
    digits = text if text.startswith(".") else text.replace("_", "")
    if _GO_INTEGER.fullmatch(digits):
        return number if -(2**63) <= (number := int(digits, 0)) < 2**64 else text
    if _GO_FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        return int(real) if real.is_integer() and abs(real) < 2**63 else real  # as JSON has it, so that it fits an int
    return text


def _implied_type(text: str) -> str:
    for tag, pattern in _RESOLVERS.get(text[:1], ()):
        if pattern.match(text) and (kind := str(tag).removeprefix(_TAG)) in _CONVERT and not _BASE_60.match(text):
            return kind
    return "str"


def _unknown_tag(node: Node) -> Invalid:
    return Invalid(node.line, "this tag is not supported", "Remove the tag, or quote a value that starts with !.")
