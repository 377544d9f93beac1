"""Probes that show that a side serves its webhooks, before any real request depends on it."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from llmaz_migrate.handover.gates.endpoints import PodsRespond, Routed, diagnosed
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Actions, Gate, Verdict, amend, create, delete, failed, waiting
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.installation import Probe, Side
from llmaz_migrate.operators.references import WebhookEndpoint

# Webhook configurations run in the order of their names, and this one must come before the real ones.
CONFIGURATION = kinds.MUTATING_WEBHOOKS.ref("0-llmaz-migrate-probe")
_NO_HANDLER = "/llmaz-migrate-probe"

PROBE_WEBHOOK = f"operator.probe.{marks.PREFIX}"
SENTINEL_WEBHOOK = f"sentinel.probe.{marks.PREFIX}"
_CERTAIN_AFTER_SECONDS = 20  # a rotator may repair a certificate as its pod starts
_DECIDED = (400, 403, 404, 409, 422)  # a timeout or an overloaded server says nothing of the webhook
_ANSWERED = ("failed to call webhook: ", "received invalid webhook response")
_NOT_ANSWERED = ('Post "', "deadline", "rate limiter")


def serving(deployment: Ref, webhooks: Sequence[WebhookEndpoint], *, alone: bool, following: bool = False) -> Actions:
    """Every pod responds, and the Services route to these pods; with `alone`, to no other."""
    yield from answering(deployment, webhooks, following=following)
    if webhooks:
        yield Routed(deployment, tuple(sorted({webhook.service for webhook in webhooks})), exclusively=alone)


def answering(
    deployment: Ref, webhooks: Sequence[WebhookEndpoint], template_hash: str = "", *, following: bool = False
) -> Iterator[PodsRespond]:
    if paths := {(webhook.protocol, webhook.service, webhook.port, webhook.path): webhook for webhook in webhooks}:
        yield PodsRespond(deployment, tuple(paths.values()), template_hash, following)


def admitting(live: Live, side: Side, probe: Probe | None) -> Actions:
    if probe:
        configurations = side.webhook_configs(live)
        webhooks = [webhook for each in configurations for webhook in dig(each, "webhooks", default=[])]
        conditional = any(webhook.get("namespaceSelector") or webhook.get("matchConditions") for webhook in webhooks)
        obj = merged(probe.object, {"metadata": {"namespace": side.namespace}})
        yield Admitting(obj, probe.denied_with, conditional, tuple(webhook["name"] for webhook in webhooks))


def trusted(
    live: Live, namespace: str, webhooks: Iterable[WebhookEndpoint], probe: Probe | None, name: Ref = CONFIGURATION
) -> Actions:
    """One real call for each Service, port and CA, through a webhook configuration that matches only the probe."""
    verified = (each for each in webhooks if each.verified)
    ranked = sorted(verified, key=lambda webhook: bool(probe and webhook.path == probe.path))  # the last one wins
    for webhook in {(each.host(namespace), each.port, each.ca_bundle): each for each in ranked}.values():
        known = probe if probe and probe.path == webhook.path else None
        # Its own label, so that a stale configuration in an API server's cache cannot match it.
        label = {marks.PROBE: hashlib.sha256(f"{namespace} {webhook}".encode()).hexdigest()[:16]}
        subject = known.object if known else kinds.CONFIG_MAP.new("llmaz-migrate-probe")
        subject = merged(subject, {"metadata": {"namespace": namespace, "labels": label}})
        config = webhook.client_config(namespace, webhook.path if known else _NO_HANDLER)
        entries = _webhooks(live, config, subject, label)
        why = "a temporary webhook configuration that matches only the dry-run probe"
        if found := live.get(name):
            yield from amend(found, {"webhooks": entries}, why)
        else:
            yield create(name.kind.new(name.name, metadata={"labels": {marks.PROBE: "true"}}, webhooks=entries), why)
        yield Trusted(subject, known.denied_with) if known else Trusted(subject, "", any_answer=True)


def remove_probe(live: Live, name: Ref = CONFIGURATION) -> Actions:
    if found := live.get(name):
        yield delete(found, "the probe is done")


def _webhooks(live: Live, client_config: Obj, obj: Obj, label: dict[str, str]) -> list[Obj]:
    subject = Ref.of(obj)
    rule = {
        "apiGroups": [subject.kind.group],
        "apiVersions": [subject.kind.api_version.rpartition("/")[2]],
        "resources": [live.plural(subject.kind)],
        "operations": ["CREATE"],
    }
    common = {
        "admissionReviewVersions": ["v1", "v1beta1"],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "timeoutSeconds": 5,
        "objectSelector": {"matchLabels": label},
        "rules": [rule],
    }
    nowhere = {"namespace": subject.namespace, "name": "llmaz-migrate-no-such-service"}
    return [
        {"name": PROBE_WEBHOOK, "clientConfig": client_config, **common},
        {"name": SENTINEL_WEBHOOK, "clientConfig": {"service": nowhere}, **common},
    ]


@dataclass(frozen=True)
class _DryRun(Gate):
    """Whether admission reaches the operator. A skipped webhook gives no error either, so success proves nothing."""

    obj: Obj
    denied_with: str

    def needs(self, live: Live) -> Iterator[Permission]:
        ref = Ref.of(self.obj)
        yield Permission("create", ref.kind.group, live.plural(ref.kind), ref.namespace)


@dataclass(frozen=True)
class Trusted(_DryRun):
    """The temporary webhook configuration calls the operator, and then a sentinel webhook that is unreachable.

    A denial by the first webhook, or a failure to call the sentinel, proves that the operator responded.
    """

    any_answer: bool = False  # the probe's path has no handler, so any HTTP response shows that TLS succeeded

    @property
    def reason(self) -> str:
        return f"the API server trusts the webhook in {Ref.of(self.obj).namespace}"

    def check(self, live: Live, waited: float) -> Verdict:
        message = live.try_create(self.obj).message
        if f'"{PROBE_WEBHOOK}" denied' in message:
            return DONE if self.denied_with in message else failed(f"another server responded: {message}")
        if SENTINEL_WEBHOOK in message:
            return failed("the webhook admitted the probe that it should deny") if self.denied_with else DONE
        if PROBE_WEBHOOK not in message:
            expected = not message or (self.denied_with and self.denied_with in message)  # from the real webhook
            return waiting("the API server has not loaded the probe's configuration yet" if expected else message)
        answered = any(sign in message for sign in _ANSWERED) and not any(sign in message for sign in _NOT_ANSWERED)
        if self.any_answer and answered:
            return DONE
        certain = "x509" in message and waited >= _CERTAIN_AFTER_SECONDS
        return (failed if certain else waiting)(diagnosed(message))


@dataclass(frozen=True)
class Admitting(_DryRun):
    """The real webhook configuration passes the plan's probe to the operator."""

    may_skip: bool  # a namespaceSelector or matchConditions may exclude the probe
    own: tuple[str, ...] = ()  # the names of the operator's webhooks

    @property
    def reason(self) -> str:
        return "the operator's webhooks handle real requests"

    def check(self, live: Live, waited: float) -> Verdict:
        answer = live.try_create(self.obj)
        message, decided = answer.message, answer.ok or answer.status in _DECIDED
        if self.denied_with in message or (self.may_skip and decided and "failed calling webhook" not in message):
            return DONE
        # An earlier webhook, such as an image policy, denied the probe. The operator's pods were probed directly.
        if (denier := re.search(r'admission webhook "([^"]+)" denied', message)) and denier[1] not in self.own:
            return DONE
        return waiting(diagnosed(message) or "the probe was admitted without the webhook")
