"""A namespaced object as it is in its new namespace, for live copies and the release's manifest alike."""

import base64
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from llmaz_migrate.kinds.move.snapshot import Answers, Placement
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import containers_of, template_of
from llmaz_migrate.model.rbac import names_account, subject_for
from llmaz_migrate.model.redaction import HIDDEN
from llmaz_migrate.operators.flags import with_flag
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.references import host_in

_LONGEST_COMMON_NAME = 64

# A bare "namespace" is missing on purpose: it means as often the one that is watched.
_OWN_NAMESPACE = re.compile(
    r"(^|[-_])(pod|operator|controller|system|own|lease|webhook([-_]service)?|leader[-_]?elect\w*([-_]resource)?)"
    r"[-_]?namespace$",
    re.IGNORECASE,
)
_WATCHED_NAMESPACE = re.compile(r"watch\w*namespace|namespaces?\w*watch", re.IGNORECASE)
_LONGEST_TEXT = 1 << 16  # no setting is this long; archives and bundles are


@dataclass(frozen=True)
class Relocation:
    old: Side
    namespace: str
    pod_labels: dict[str, str]
    answers: Answers
    placement: Placement | None

    def of(self, obj: Obj) -> Obj:
        obj = Rewriting(self.old, self.namespace, self.answers).applied(obj)
        if self.placement and self.placement.flag and obj["kind"] == kinds.DEPLOYMENT.name:
            obj = with_flag(obj, self.placement.flag, self.placement.namespace)
        patches: dict[str, Callable[[Obj], Obj]] = {
            kinds.ROLE_BINDING.name: self._binding,
            kinds.CERTIFICATE.name: self._certificate,
            kinds.SERVICE_MONITOR.name: self._monitor,
            kinds.POD_MONITOR.name: self._monitor,
        }
        patch = patches.get(obj["kind"], self._narrowing)(obj)
        return merged(obj, patch | {"metadata": {"namespace": self.namespace}})

    def _narrowing(self, obj: Obj) -> Obj:
        specs: dict[str, Obj] = {
            kinds.SERVICE.name: {"selector": self.pod_labels},
            # Not its selector, which cannot change and must stay as the next chart renders it.
            kinds.DEPLOYMENT.name: {"template": {"metadata": {"labels": self.pod_labels}}},
            kinds.DISRUPTION_BUDGET.name: {"selector": {"matchLabels": self.pod_labels}},
            kinds.NETWORK_POLICY.name: {"podSelector": {"matchLabels": self.pod_labels}},
        }
        return {"spec": specs[obj["kind"]]} if self.pod_labels and obj["kind"] in specs else {}

    def _binding(self, obj: Obj) -> Obj:
        """Other subjects are dropped: nobody asked to give them permissions in the new namespace."""
        account = self.old.account
        here = merged(obj, {"metadata": {"namespace": account.namespace}})
        ours = [subject for subject in obj.get("subjects") or [] if names_account(subject, here, account)]
        return {"subjects": [subject_for(account.kind.ref(account.name, self.namespace), subject) for subject in ours]}

    def _certificate(self, obj: Obj) -> Obj:
        spec: Obj = {}
        if dig(obj, "spec", "isCA"):  # with another name it would be another CA
            return {}
        if names := dig(obj, "spec", "dnsNames"):
            spec["dnsNames"] = list(dict.fromkeys(map(self._host, names)))
        if name := dig(obj, "spec", "commonName"):
            spec["commonName"] = self._host(name) if len(self._host(name)) <= _LONGEST_COMMON_NAME else None
        return {"spec": spec}

    def _monitor(self, obj: Obj) -> Obj:
        spec = deepcopy(obj["spec"])
        if names := dig(spec, "namespaceSelector", "matchNames"):
            renamed = (self.namespace if name == self.old.namespace else name for name in names)
            spec["namespaceSelector"]["matchNames"] = list(dict.fromkeys(renamed))
        for endpoint in spec.get("endpoints") or spec.get("podMetricsEndpoints") or []:
            if name := dig(endpoint, "tlsConfig", "serverName"):
                endpoint["tlsConfig"]["serverName"] = self._host(name)
        return {"spec": spec}

    def _host(self, host: str) -> str:
        return host_in(host, self.old.namespace, self.namespace)


@dataclass(frozen=True, slots=True)
class Question:
    place: str  # what `--set rewrite=` and `--set keep=` take
    shown: str


@dataclass(frozen=True, slots=True)
class _Setting:
    place: str
    name: str  # of the flag or variable
    text: str
    store: Callable[[str], None]
    secret: bool = False


@dataclass(frozen=True)
class Rewriting:
    """Finds the old namespace's name in the operator's settings, and decides whether it must follow."""

    old: Side
    namespace: str
    answers: Answers

    def applied(self, obj: Obj) -> Obj:
        obj = deepcopy(obj)
        for setting in _settings(obj):
            text = setting.text
            for start, end in reversed(self._spans(setting)):
                certain = self._certainty(setting, start, end)
                if certain or (certain is None and self.answers.get(setting.place) == "rewrite"):
                    text = text[:start] + self.namespace + text[end:]
            if text != setting.text:
                setting.store(text)
        for place, variable in _watching_own_namespace(obj):
            if self.answers.get(place) == "keep":
                del variable["valueFrom"]
                variable["value"] = self.old.namespace
        return obj

    def questions(self) -> Iterator[Question]:
        """Every mention that needs the user's decision, whether it has one or not."""
        for member in self.old.members:
            for setting in _settings(member.body):
                if unsure := [span for span in self._spans(setting) if self._certainty(setting, *span) is None]:
                    lines = dict.fromkeys(_line_around(setting, *span) for span in unsure)
                    yield Question(setting.place, HIDDEN if setting.secret else "\n".join(lines))
            for place, variable in _watching_own_namespace(member.body):
                yield Question(place, f"{variable['name']}={self.old.namespace} (the pod's own namespace)")

    def _spans(self, setting: _Setting) -> list[tuple[int, int]]:
        word = rf"(?<![\w-]){re.escape(self.old.namespace)}(?![\w-])"
        return [match.span() for match in re.finditer(word, setting.text)]

    def _certainty(self, setting: _Setting, start: int, end: int) -> bool | None:
        """Whether this mention follows the operator. None if only the user can decide."""
        before, after = setting.text[:start], setting.text[end:]
        moving = [member.ref for member in self.old.members if not member.stays]
        if host := re.search(r"([\w-]+)\.\Z", before[-64:]):
            ours = kinds.SERVICE.ref(host[1], self.old.namespace) in moving
            if re.match(r"\.svc\b", after):
                return ours
            if ours and not after.startswith("."):
                return True
        if before.endswith("system:serviceaccount:") and (account := re.match(r":([\w.-]+)", after)):
            return account[1] == self.old.account.name
        if before in ("", f"{setting.name}="):
            if after.startswith("/") and any(ref.name == after[1:] for ref in moving):
                return True
            if not after and _OWN_NAMESPACE.search(setting.name):
                return True
        return None


def _line_around(setting: _Setting, start: int, end: int) -> str:
    line = (setting.text[:start].rpartition("\n")[2][-120:], setting.text[end:].partition("\n")[0][:120])
    text = setting.text[start:end].join(line).strip()
    return f"{setting.name}={text}" if setting.name and not text.startswith(setting.name) else text


def _settings(obj: Obj) -> Iterator[_Setting]:
    if obj["kind"] == kinds.DEPLOYMENT.name:
        for container in containers_of(template_of(obj)["spec"]):
            yield from _container_settings(container)
    elif obj["kind"] in (kinds.CONFIG_MAP.name, kinds.SECRET.name):
        prefix, secret = f"{obj['kind'].lower()}/{name_of(obj)}", obj["kind"] == kinds.SECRET.name
        for field in ("data", "stringData"):
            data, encoded = obj.get(field) or {}, secret and field == "data"
            for key, value in data.items():
                text = _decoded(value) if encoded else value
                if isinstance(text, str):
                    yield _Setting(f"{prefix}/{key}", "", text, partial(_store, data, key, encoded), secret)


def _container_settings(container: Obj) -> Iterator[_Setting]:
    for field in ("command", "args"):
        words = container.get(field) or []
        for index, word in enumerate(map(str, words)):
            previous = str(words[index - 1]) if index else ""
            flag = re.match(r"--?[\w.-]+(?==)", word) or re.fullmatch(r"--?[\w.-]+", previous)
            name = flag[0] if flag else ""
            place = f"{container['name']}/{name or f'{field}.{index}'}"
            yield _Setting(place, name, word, partial(_store, words, index, False))
    for variable in container.get("env") or []:
        if isinstance(variable.get("value"), str):
            place = f"{container['name']}/{variable['name']}"
            yield _Setting(place, variable["name"], variable["value"], partial(_store, variable, "value", False))


def _watching_own_namespace(obj: Obj) -> Iterator[tuple[str, Obj]]:
    """These name no namespace, yet the copy would stop watching the old one."""
    for container in containers_of(template_of(obj)["spec"]) if obj["kind"] == kinds.DEPLOYMENT.name else ():
        for variable in container.get("env") or []:
            own = dig(variable, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace"
            if own and _WATCHED_NAMESPACE.search(variable["name"]):
                yield f"{container['name']}/{variable['name']}", variable


def _decoded(value: Any) -> str | None:
    try:
        return base64.b64decode(value).decode() if isinstance(value, str) and len(value) < _LONGEST_TEXT else None
    except ValueError:
        return None


def _store(holder: Any, key: str | int, encoded: bool, text: str) -> None:
    holder[key] = base64.b64encode(text.encode()).decode() if encoded else text
