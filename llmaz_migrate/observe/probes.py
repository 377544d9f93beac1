"""Probing the real webhooks, with dry-run creations that pass through them, to count the refusals."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice

from llmaz_migrate.engine.live import answer_to
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kube.client import Client
from llmaz_migrate.kube.errors import ApiError
from llmaz_migrate.kube.resources import Resource
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Answer
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.observed import MOST_LISTED, Requests, Span
from llmaz_migrate.model.pods import matches
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.operators.references import service_in

_NAME = "llmaz-migrate-observer"
_POD_SPEC = {"containers": [{"name": "probe", "image": "example.com/never-pulled:1"}]}
_ANSWER_SECONDS = 35  # a webhook may take 30
_MOST_PER_SERVICE = 6  # more probes would only lower the rate of each


_MOST_A_SECOND = 8
_SAME_OUTAGE_SECONDS = 3
_ASLEEP_SECONDS = 5  # a longer delay between two probes means that this process was suspended
_DECIDED = (400, 409, 422)


@dataclass(frozen=True)
class Webhook:
    spec: Obj
    service: Ref
    mutates: bool

    @property
    def name(self) -> str:
        return str(self.spec["name"])


@dataclass
class Probes:
    by_service: dict[Ref, list[Obj]] = field(default_factory=dict)
    probed: list[str] = field(default_factory=list)
    unprobed: list[str] = field(default_factory=list)
    strangers: set[str] = field(default_factory=set)  # the names of others' webhooks


def send(client: Client, obj: Obj) -> Answer:
    return answer_to(lambda: client.create(obj, dry_run=True, retry=False, timeout=_ANSWER_SECONDS))


def failed_webhook(answer: Answer) -> str | None:
    """The name of the webhook that could not be called. Empty for a conversion webhook, None if none failed."""
    if named := re.search(r'failed calling webhook "([^"]*)"', answer.message):
        return named[1]
    return "" if "conversion webhook" in answer.message else None


def webhooks(client: Client) -> list[Webhook]:
    """The admission webhooks that are behind a Service, except a run's temporary ones."""
    return [
        Webhook(spec, kinds.SERVICE.ref(service["name"], service["namespace"]), kind == kinds.MUTATING_WEBHOOKS)
        for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS)
        for configuration in client.list(kind, labels=f"!{marks.PROBE}")
        for spec in configuration.get("webhooks") or []
        if (service := service_in(spec["clientConfig"]))
    ]


def find(client: Client, own: Sequence[Webhook], every: Sequence[Webhook]) -> Probes:
    """Each object is tried once, and counts only for the webhooks that the response shows it to reach."""
    probes = Probes(strangers={each.name for each in every} - {each.name for each in own})
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(partial(_object_for, client), own))
    for webhook, obj in zip(own, found, strict=True):
        chosen = probes.by_service.get(webhook.service, [])
        if isinstance(obj, str):
            probes.unprobed.append(f"{webhook.name} ({obj})")
        elif obj not in chosen and len(chosen) == _MOST_PER_SERVICE:
            probes.unprobed.append(f"{webhook.name} (others of its Service are probed)")
        else:
            probes.by_service[webhook.service] = chosen if obj in chosen else [*chosen, obj]
            probes.probed.append(webhook.name)
    return probes


def in_served_version(client: Client, obj: Obj) -> Obj | None:
    """After a 404: the object in a version that its CRD serves. None if the CRD is deleted."""
    kind = Ref.of(obj).kind
    crd = client.get(kinds.CRD.ref(f"{client.resource(kind).plural}.{kind.group}"))
    served = [each["name"] for each in crd["spec"]["versions"] if each["served"]] if crd else []
    return obj | {"apiVersion": f"{kind.group}/{served[0]}"} if served else None


def _object_for(client: Client, webhook: Webhook) -> Obj | str:
    """A probe object for the webhook, or the reason why there is none."""
    if webhook.spec.get("failurePolicy") == "Ignore":
        return "its failurePolicy is Ignore"
    why = "its rules match no CREATE of a pod or a custom resource that can be probed"
    try:
        for obj in _candidates(client, webhook):
            if _reaches(answer := send(client, obj), webhook):
                return obj
            why = "you may not create what it matches" if " cannot create " in answer.message else "no probe reaches it"
    except MigrateError:
        return "the resources that it matches could not be read"
    return why


def _reaches(answer: Answer, webhook: Webhook) -> bool:
    """Mutating webhooks come first, then the schema, then the validating ones."""
    if f'"{webhook.name}"' in answer.message:
        return True
    passed = answer.ok or (webhook.mutates and answer.status == 422)
    return passed and not webhook.spec.get("matchConditions")


def _candidates(client: Client, webhook: Webhook) -> Iterator[Obj]:
    selector = webhook.spec.get("objectSelector") or {}
    wanted = (term for term in selector.get("matchExpressions") or [] if term["operator"] in ("In", "Exists"))
    labels = {term["key"]: (term.get("values") or [_NAME])[0] for term in wanted} | selector.get("matchLabels", {})
    for resource in islice(_resources(client, webhook), 2):
        for spec, home in _specs(client, resource):
            homes = dict.fromkeys(filter(None, (home, "default", webhook.service.namespace)))
            for namespace in filter(partial(_is_selected, client, webhook), homes) if resource.namespaced else [""]:
                yield resource.kind.new(_NAME, namespace, metadata={"labels": labels}, spec=spec)


def _resources(client: Client, webhook: Webhook) -> Iterator[Resource]:
    for rule in webhook.spec.get("rules") or []:
        if {"CREATE", "*"} & {*rule.get("operations", [])}:
            for group in rule.get("apiGroups", []):
                served = client.resources_of(group) if "." in group else [client.resource(kinds.POD)] * (group in "*")
                named = (each for each in served if {each.plural, "*", "*/*"} & {*rule.get("resources", [])})
                versions = {*rule.get("apiVersions", [])}
                yield from (each for each in named if {each.kind.api_version.rpartition("/")[2], "*"} & versions)


def _specs(client: Client, resource: Resource) -> Iterator[tuple[Obj, str]]:
    """Specs to try, each with a namespace. A live object's comes first: a webhook may not expect an empty spec."""
    if resource.kind == kinds.POD:
        yield _POD_SPEC, ""
        return
    with suppress(ApiError):
        for stub in islice(client.list(resource.kind, metadata_only=True, page=1), 1):
            yield dig(client.get(Ref.of(stub)), "spec", default={}), Ref.of(stub).namespace
    yield {}, ""


def _is_selected(client: Client, webhook: Webhook, namespace: str) -> bool:
    selector = webhook.spec.get("namespaceSelector")
    return not selector or matches(selector, labels_of(client.get(kinds.NAMESPACE.ref(namespace)) or {}))


class RequestWatch:
    def __init__(self, client: Client, found: Probes, interval: float) -> None:
        self._client, self._probes = client, found
        self._interval = max(interval, len(found.by_service) / _MOST_A_SECOND)
        self._done, self._lock = threading.Event(), threading.Lock()
        self._sent = self._refused = 0
        self._failing: list[Span] = []
        self._unanswered: list[Span] = []
        self._refusing: set[str] = set()
        for each in found.by_service.items():
            threading.Thread(target=self._keep_sending, args=each, daemon=True).start()

    @property
    def is_disturbed(self) -> bool:
        return bool(self._refusing)

    def close(self) -> None:
        self._done.set()

    def seen(self) -> Requests | None:
        with self._lock:
            if not self._sent:
                return None
            return Requests(
                sent=self._sent,
                refused=self._refused,
                failing=tuple(self._failing),
                unanswered=tuple(self._unanswered),
                probed=tuple(self._probes.probed),
            )

    def _keep_sending(self, service: Ref, objects: list[Obj]) -> None:
        name = f"{service.namespace}/{service.name}"
        for at in cycle(range(len(objects))):
            began = time.time()
            try:
                cause = self._refusal(objects, at)
            except MigrateError:
                cause = None
            answered = time.time()
            self._note(name, began, answered, cause)
            if self._done.wait(max(0, began + self._interval - answered)):
                return
            if time.time() - answered > self._interval + _ASLEEP_SECONDS:
                self._note(name, answered, time.time(), None)

    def _refusal(self, objects: list[Obj], at: int) -> str | None:
        """Why the request was refused. Empty if the webhook allowed or denied it; None if that is unknown."""
        answer = send(self._client, objects[at])
        if (webhook := failed_webhook(answer)) is not None:
            return None if webhook in self._probes.strangers else answer.message
        if answer.status == 404 and "namespaces " not in answer.message:
            if not (other := in_served_version(self._client, objects[at])):
                return f"the cluster no longer serves {objects[at]['kind']}"
            objects[at] = other
            return None
        return "" if answer.ok or answer.status in _DECIDED or "denied the request" in answer.message else None

    def _note(self, service: str, began: float, ended: float, cause: str | None) -> None:
        with self._lock:
            if cause is None:
                self._extend(self._unanswered, Span(subject=service, began=began, ended=ended))
                return
            self._sent += 1
            self._refused += bool(cause)
            (self._refusing.add if cause else self._refusing.discard)(service)
            if cause:
                brief = redacted(cause.rpartition('": ')[2])[:200]
                self._extend(self._failing, Span(subject=service, began=began, ended=ended, detail=brief))

    def _extend(self, spans: list[Span], new: Span) -> None:
        """Adds the span, or extends the last one if it is close or the journal's limit is reached."""
        last = next((at for at in reversed(range(len(spans))) if spans[at].subject == new.subject), None)
        apart = _SAME_OUTAGE_SECONDS + self._interval
        if last is None or (new.began - spans[last].ended > apart and len(spans) < MOST_LISTED):
            spans.append(new)
        else:
            spans[last] = spans[last].model_copy(update={"ended": new.ended})
