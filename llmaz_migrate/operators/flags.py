"""One flag on a container's command line, read and changed in the form that it has there."""

import re
from copy import deepcopy
from dataclasses import dataclass

from llmaz_migrate.model.objects import Obj, dig

NAME = re.compile(r"-{0,2}([A-Za-z0-9][\w.-]*)")
_SHELLS = ("sh", "bash", "ash", "dash", "zsh")


@dataclass(frozen=True, slots=True)
class Flag:
    """Its methods take a pod's spec. Of a flag that is given twice the last counts, as in Go."""

    container: str
    name: str  # without dashes

    def __str__(self) -> str:
        return f"--{self.name}"

    @property
    def spellings(self) -> tuple[str, str]:
        return f"-{self.name}", f"--{self.name}"

    def value(self, pod_spec: Obj) -> str | None:
        words = self._words(pod_spec)
        if (index := self._index(words)) is None:
            return None
        _, equals, value = words[index].partition("=")
        return value if equals else "".join(words[index + 1 : index + 2])

    def with_value(self, pod_spec: Obj, value: str | None) -> Obj:
        """The pod spec with the flag set to `value`. None removes the flag."""
        if value == self.value(pod_spec):
            return pod_spec
        pod_spec = deepcopy(pod_spec)
        container = self._container(pod_spec)
        words = self._words(pod_spec)
        in_command = len(container.get("command") or [])
        if (index := self._index(words)) is None:
            words.append(f"{self}={value}")
        elif value is None:
            end = index + (1 if "=" in words[index] else 2)
            in_command -= len(range(index, min(end, in_command)))
            del words[index:end]
        elif "=" in words[index]:
            words[index] = f"{words[index].partition('=')[0]}={value}"
        else:
            words[index + 1 : index + 2] = [value]
        for field, part in (("command", words[:in_command]), ("args", words[in_command:])):
            if part:
                container[field] = part
            else:
                container.pop(field, None)
        return pod_spec

    def obstacle(self, pod_spec: Obj) -> str:
        """Why setting the flag might have no effect. Empty if it will work."""
        words = self._words(pod_spec)
        if not words:
            return "it has neither command nor args, and adding one would drop the image's own arguments"
        if words[0].rpartition("/")[2] in _SHELLS and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words):
            return "its command line is a shell script"
        return ""

    def _container(self, pod_spec: Obj) -> Obj:
        return next((each for each in pod_spec["containers"] if each["name"] == self.container), {})

    def _words(self, pod_spec: Obj) -> list[str]:
        return _words_of(self._container(pod_spec))

    def _index(self, words: list[str]) -> int | None:
        named = (index for index, word in enumerate(words) if str(word).partition("=")[0] in self.spellings)
        return max(named, default=None)


def names_in(pod_spec: Obj) -> list[str]:
    """The names of the flags of all its containers."""
    words = (word for container in pod_spec["containers"] for word in _words_of(container))
    matches = (NAME.fullmatch(word.partition("=")[0]) for word in map(str, words) if word.startswith("-"))
    return list(dict.fromkeys(match[1] for match in matches if match))


def _words_of(container: Obj) -> list[str]:
    return [*dig(container, "command", default=[]), *dig(container, "args", default=[])]


def with_flag(deployment: Obj, flag: Flag, value: str | None) -> Obj:
    template = deployment["spec"]["template"]
    template = {**template, "spec": flag.with_value(template["spec"], value)}
    return {**deployment, "spec": {**deployment["spec"], "template": template}}
