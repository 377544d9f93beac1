"""Unrelated objects that name the operator's old namespace. The move does not edit them, so it warns."""

import json
import re
from functools import partial

from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.model import addons, kinds
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.members import Members
from llmaz_migrate.operators.neighbours import neighbours_of

_MONITORING = ("PrometheusRule", "Probe", "Prometheus")
KINDS = (
    *(addons.SERVICE_MONITOR, addons.POD_MONITOR, kinds.NETWORK_POLICY),
    *(Kind(addons.SERVICE_MONITOR.api_version, name) for name in _MONITORING),
    *(Kind("operator.victoriametrics.com/v1beta1", name) for name in ("VMServiceScrape", "VMPodScrape", "VMRule")),
    Kind("flowcontrol.apiserver.k8s.io/v1", "FlowSchema"),
)


def check(subject: Subject) -> Findings:
    live, side, new = subject.live, subject.snapshot.original, subject.snapshot.moved.namespace
    found = [companion.obj for companion in Members(live, side.controller).companions]
    if not neighbours_of(live, side.deployment):  # so whatever names the namespace means the operator
        live.read_ahead(partial(_every, kind) for kind in KINDS)
        found += [obj for kind in KINDS for obj in _every(kind, live)]
    outside = (obj for obj in found if Ref.of(obj).namespace != side.namespace)
    if stale := dict.fromkeys(Ref.of(obj) for obj in outside if _names(obj, side.namespace) and not _names(obj, new)):
        yield warning(
            "names-old-namespace",
            f"These name {side.namespace} and not {new}, so they will no longer match the operator: {some(stale, 50)}.",
            f"Add {new} to each before the move, at its source.",
        )


def _every(kind: Kind, live: Live) -> list[Obj]:
    return (live.find_if_readable(kind) or []) if live.serves(kind) else []


def _names(obj: Obj, namespace: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(namespace)}(?![\w-])", json.dumps(dig(obj, "spec"))))
