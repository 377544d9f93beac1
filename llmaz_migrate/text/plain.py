"""Plain values to and from YAML that PyYAML and go-yaml read alike."""

import json
import re
from typing import Any

import yaml

from llmaz_migrate.text.nodes import Builder, compose, compose_all, typed_in_go

_STR = "tag:yaml.org,2002:str"
# What JSON leaves bare, and YAML refuses or takes for a line break.
_NOT_BARE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_ODD_BREAK = re.compile("[\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # A literal block that keeps its trailing blank lines would take in those that follow it, too.
        if "\n" in text.strip("\n") and not text.endswith("\n\n") and not _ODD_BREAK.search(text):
            return self.represent_scalar(_STR, text, "|")
        quoted = "\n" in text or _ODD_BREAK.search(text) or typed_in_go(text) != text
        return self.represent_scalar(_STR, text, '"' if quoted else None)


class _OneLineDumper(_Dumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        node = super().represent_text(text)
        return self.represent_scalar(_STR, text, '"') if node.style == "|" else node


class _QuickDumper(yaml.CSafeDumper, _Dumper):
    """With libyaml's emitter."""


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_text(text))


def load_plain(text: str) -> Any:
    """As Helm reads: timestamps stay text, and the last of two equal keys wins. Raises yaml.YAMLError."""
    return Builder().value(compose(text))


def load_values(text: str) -> Any:
    """Helm values, whose keys are strings: 8080 is "8080", and on is "true"."""
    return Builder(keys_as_text=True).value(compose(text))


def keyed_as_in(text: str, values: Any) -> Any:
    """`values` with its keys typed as in `text`, so that an edit of `text` finds them. Undoes `load_values`."""

    def keyed(value: Any, typed: Any, as_text: Any) -> Any:
        if not (isinstance(value, dict) and isinstance(typed, dict) and len(typed) == len(as_text)):
            return value
        keys = dict(zip(as_text, typed, strict=True))
        return {keys.get(k, k): keyed(v, typed[keys[k]], as_text[k]) if k in keys else v for k, v in value.items()}

    return keyed(values, load_plain(text), load_values(text))


def load_all_plain(text: str) -> list[Any]:
    return [Builder().value(root) for root in compose_all(text) if root.end > root.start]


def dump(value: Any) -> str:
    return _emit(value, _Dumper, flow=False).removesuffix("...\n" if not isinstance(value, dict | list) else "")


def dump_to_show(mapping: dict[str, Any]) -> str:
    """Several times quicker than `dump`, but libyaml escapes characters that a user's file should keep."""
    return _emit(mapping, _QuickDumper, flow=False)


def dump_inline(value: Any) -> str:
    """On one line, and safe inside brackets too."""
    return _emit([value], _OneLineDumper, flow=True).strip()[1:-1]


def dump_json(value: Any) -> str:
    """JSON that is also valid YAML. YAML parsers refuse the surrogate pairs with which JSON escapes an emoji."""
    return _NOT_BARE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _emit(value: Any, dumper: type[Any], flow: bool) -> str:
    return yaml.dump(value, Dumper=dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=1 << 30)
