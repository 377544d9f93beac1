"""A repository's index.yaml.

An index can be tens of megabytes, and parsing all of it in Python takes several times as long as Helm does. Indexes
are written by programs, in block style, so a chart's entries are found by their indentation.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import yaml

from llmaz_migrate.model.objects import Obj
from llmaz_migrate.sources.source import ChartVersion, Unavailable

_ENTRIES = re.compile(r"^entries: *\n( +)[\w\"']", re.MULTILINE)


@dataclass(frozen=True)
class Entry(ChartVersion):
    urls_text: str = field(default="", repr=False, compare=False)
    """The YAML of its `urls`, which few callers need parsed."""

    @property
    def urls(self) -> list[str]:
        return list(_parsed(self.urls_text) or [])


class Index:
    def __init__(self, text: str) -> None:
        self._text = text

    def entries(self, chart: str) -> list[Entry]:
        if self._blocks and chart not in self._blocks:
            return []
        if self._blocks and (scanned := _scanned(self._text[self._blocks[chart]])):
            return scanned
        listed = (each for each in self._whole.get(chart) or [] if each and each.get("version"))
        return [Entry(each["version"], each.get("appVersion") or "", json.dumps(each.get("urls"))) for each in listed]

    @cached_property
    def _blocks(self) -> dict[str, slice]:
        """Where each chart's entries are in the text. Empty if the index is not in block style."""
        if not (start := _ENTRIES.search(self._text)):
            return {}
        key = re.compile(rf"\n(?:{start[1]}[\"']?(\w[^\s\"':]*)[\"']?:|\w)")
        keys = list(key.finditer(self._text, start.start()))
        ends = [*(each.start() for each in keys[1:]), len(self._text)]
        return {each[1]: slice(each.end(), end) for each, end in zip(keys, ends, strict=False) if each[1]}

    @cached_property
    def _whole(self) -> Obj:
        with suppress(ValueError):
            return dict(json.loads(self._text).get("entries") or {})
        document = _parsed(self._text)
        return dict(document.get("entries") or {}) if isinstance(document, dict) else {}


def _scanned(block: str) -> list[Entry]:
    """The entries in one chart's block. Empty if any of them has to be parsed."""
    if not (dash := re.match(r" *(\n *- +)", block)):
        return []
    line = "\n" + " " * (len(dash[1]) - 1)
    version = re.compile(rf"{line}version: +[\"']?(v?\d[^\s\"']*)")
    app_version = re.compile(rf"{line}appVersion: +[\"']?([^\s\"']*)")
    urls = re.compile(rf"{line}urls:(.*(?:{line}[ -].*)*)")
    entries = []
    for text in (line + each for each in block.split(dash[1])[1:]):
        number, app, places = version.search(text), app_version.search(text), urls.search(text)
        if not (number and places) or places[1].lstrip().startswith("*"):
            return []
        entries.append(Entry(number[1], app[1] if app else "", places[1]))
    return entries


def _parsed(text: str) -> Any:
    """With every scalar as text, so that the version 1.10 keeps its 0."""
    try:
        return yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError:
        raise Unavailable("its index.yaml is not valid YAML") from None
