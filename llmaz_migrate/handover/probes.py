"""Proof that a side serves, before any real request depends on it."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from llmaz_migrate.handover.gates.admission import PROBE_WEBHOOK, SENTINEL_WEBHOOK, Admitting, Trusted
from llmaz_migrate.handover.gates.endpoints import PodsAnswer, Routed
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, amend, create, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.installation import Probe, Side
from llmaz_migrate.operators.references import Hook, callers
from llmaz_migrate.operators.trust import bundle_for

# Configurations run in the order of their names, and ours must come before the real ones.
CONFIGURATION = kinds.MUTATING_WEBHOOKS.ref("0-llmaz-migrate-probe")
_NO_HANDLER = "/llmaz-migrate-probe"


def serving(deployment: Ref, hooks: Sequence[Hook], *, alone: bool, following: bool = False) -> Actions:
    """Every pod answers, and the Services lead to these pods; with `alone`, to no other."""
    yield from answering(deployment, hooks, following=following)
    if hooks:
        yield Routed(deployment, tuple(sorted({hook.service for hook in hooks})), exclusively=alone)


def answering(
    deployment: Ref, hooks: Sequence[Hook], template_hash: str = "", *, following: bool = False
) -> Iterator[PodsAnswer]:
    if paths := {(hook.protocol, hook.service, hook.port, hook.path): hook for hook in hooks}:
        yield PodsAnswer(deployment, tuple(paths.values()), template_hash, following)


def admitting(live: Live, side: Side, probe: Probe | None) -> Actions:
    if probe:
        configurations = callers(live, side.namespace, side.services)
        webhooks = [hook for each in configurations for hook in each.get("webhooks", [])]
        conditional = any(hook.get("namespaceSelector") or hook.get("matchConditions") for hook in webhooks)
        obj = merged(probe.object, {"metadata": {"namespace": side.namespace}})
        yield Admitting(obj, probe.denied_with, conditional, tuple(hook["name"] for hook in webhooks))


def trusted(live: Live, side: Side, hooks: Sequence[Hook], probe: Probe | None, *, apart: bool) -> Actions:
    """One real call for each Service and CA, through a configuration that matches only our dry-run object.

    It leaves a connection open. With `apart`, no real caller will ever use that: its CA is spelled otherwise.
    """
    secret = live.get(side.certificate) if side.certificate else None
    switched = (replace(hook, ca_bundle=bundle_for(secret, hook.ca_bundle)) for hook in hooks if hook.verified)
    ranked = sorted(switched, key=lambda hook: bool(probe and hook.path == probe.path))  # the last one wins
    for hook in {(hook.host(side.namespace), hook.port, hook.ca_bundle): hook for hook in ranked}.values():
        known = probe if probe and probe.path == hook.path else None
        # Its own label, so that a configuration that an API server still remembers cannot answer for it.
        label = {marks.PROBE: hashlib.sha256(f"{side.namespace} {hook}".encode()).hexdigest()[:16]}
        subject = known.object if known else kinds.CONFIG_MAP.new("llmaz-migrate-probe")
        subject = merged(subject, {"metadata": {"namespace": side.namespace, "labels": label}})
        config = hook.client_config(side.namespace, hook.path if known else _NO_HANDLER)
        if apart and hook.ca_bundle:
            config["caBundle"] = base64.b64encode(base64.b64decode(hook.ca_bundle) + b"\n").decode()
        webhooks = _webhooks(live, config, subject, label)
        why = "a temporary configuration that only our dry-run probe matches"
        if found := live.get(CONFIGURATION):
            yield from amend(found, {"webhooks": webhooks}, why)
        else:
            metadata = {"labels": {marks.PROBE: "true"}}
            yield create(CONFIGURATION.kind.new(CONFIGURATION.name, metadata=metadata, webhooks=webhooks), why)
        yield Trusted(subject, known.denied_with) if known else Trusted(subject, "", any_answer=True)


def remove_probe(live: Live) -> Actions:
    if found := live.get(CONFIGURATION):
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
