"""Find and merge kubeconfig files as kubectl does: the first file to give a name wins."""

import base64
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.objects import Obj
from llmaz_migrate.text import reader

CHECK_IT = "Correct the kubeconfig; `kubectl config view --minify` shows the part in use."
_SHAPES: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}


@dataclass(frozen=True, slots=True)
class Entry:
    """One cluster, user or context, and the file that its relative paths start from."""

    name: str = ""
    file: Path = Path()
    fields: Obj = field(default_factory=dict, repr=False)

    def text(self, key: str) -> str:
        return self.shaped(key, str) or ""

    def flag(self, key: str) -> bool:
        return str(self.fields.get(key)).lower() in ("true", "yes", "y", "on")

    def shaped(self, key: str, shape: type) -> Any:
        value = self.fields.get(key)
        if value is not None and not isinstance(value, shape):
            raise self.wrong(f"{key} is not {_SHAPES[shape]}")
        return value

    def part(self, key: str) -> "Entry":
        return Entry(self.name, self.file, self.shaped(key, dict) or {})

    def path(self, key: str) -> Path | None:
        return self.file.parent / self.text(key) if self.text(key) else None

    def pem(self, key: str) -> bytes:
        """The content of the field `KEY-data`, or else of the file that the field `KEY` names."""
        if encoded := self.text(f"{key}-data"):
            try:
                return base64.b64decode("".join(encoded.split()), validate=True)
            except ValueError:
                raise self.wrong(f"{key}-data is not base64") from None
        path = self.path(key)
        try:
            return path.read_bytes() if path else b""
        except OSError as error:
            raise self.wrong(f"{key} cannot be read: {error.strerror}") from None

    def wrong(self, cause: str) -> BadInput:
        return BadInput(f"{self.file}: in {self.name!r}, {cause}.", CHECK_IT)


@dataclass(slots=True)
class Kubeconfig:
    current: str = ""
    clusters: dict[str, Entry] = field(default_factory=dict)
    contexts: dict[str, Entry] = field(default_factory=dict)
    users: dict[str, Entry] = field(default_factory=dict)


def merged(explicit: str | None) -> Kubeconfig:
    config = Kubeconfig()
    for file in _files(explicit):
        document = reader.load(file, plain_as_text=True, allow_duplicates=True)
        if not isinstance(document.data, dict | None):
            raise BadInput(f"{file} is not a kubeconfig: it holds no mapping.", "Name another with --kubeconfig.")
        top = Entry("the top level", file, document.data or {})
        config.current = config.current or top.text("current-context")
        for section, entries in (("cluster", config.clusters), ("context", config.contexts), ("user", config.users)):
            for index, item in enumerate(top.shaped(f"{section}s", list) or []):
                if not isinstance(item, dict) or not isinstance(item.get("name"), str):
                    line = document.line(f"{section}s", index)
                    raise BadInput(f"{file}:{line}: this {section} has no name.", CHECK_IT)
                entries.setdefault(item["name"], Entry(item["name"], file, item).part(section))
    return config


def _files(explicit: str | None) -> list[Path]:
    if explicit:
        return [Path(os.path.expanduser(explicit)).absolute()]
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    return [Path(name).absolute() for name in dict.fromkeys(listed.split(os.pathsep)) if os.path.exists(name)]
