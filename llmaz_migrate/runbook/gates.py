"""Each Gate as shell commands that wait for the same condition."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import ceil, isinf
from urllib.parse import quote

from llmaz_migrate.handover.gates.admission import PROBE_WEBHOOK, SENTINEL_WEBHOOK, Admitting, Trusted
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.handover.gates.endpoints import PodsRespond, Routed, review_for
from llmaz_migrate.handover.gates.leader import FenceWatched, Leading, MayLead, OnlyLeader, StoppedLeading
from llmaz_migrate.handover.gates.objects import Gone, Unedited, Unreferenced
from llmaz_migrate.handover.gates.pod_admission import PodsAdmitted
from llmaz_migrate.handover.gates.pods import PodsTerminated, Running
from llmaz_migrate.helm.gates import HelmIdle, HelmUntouched
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.kinds.move.steps.edits import NoEditLost
from llmaz_migrate.kinds.move.user_edits import compared, is_filled
from llmaz_migrate.model.actions import Gate
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.runbook.script import Script
from llmaz_migrate.runbook.unfit import NotByHand


def commands(gate: Gate, script: Script) -> Iterator[str]:
    call = script.call
    match gate:
        case Elapsed():
            yield call("sleep", ceil(gate.seconds))
        case Gone():
            how = ["await"] if isinf(gate.at_most) else ["attempt", str(ceil(gate.at_most))]
            yield call(*how, "gone", gate.ref)
        case Unedited():
            yield from _against_saved("unedited", map(Ref.of, gate.bodies), script)
        case NoEditLost():
            members = (each for each in compared(gate.move) if not is_filled(gate.move.source, each))
            refs = (each.ref for each in members if each.ref.kind not in AUTOSCALERS)
            yield from _against_saved("no_edit_lost", refs, script)
        case Unreferenced():
            yield call("uncalled", gate.namespace, *gate.services)
        case PodsAdmitted() | MayLead():
            pass  # `running` fails if the namespace refuses a pod, and `leading` if the pods may not lead
        case Running():
            yield call("await", "running", gate.deployment)
        case PodsTerminated():
            yield call("attempt", ceil(gate.at_most), "pods_ended", gate.deployment, gate.leaving)
        case PodsRespond():
            for request, webhooks in groupby(gate.webhooks, lambda each: review_for(each, gate.deployment.namespace)):
                yield call("ask_with", json.dumps(request))
                for webhook in webhooks:
                    place = (webhook.service, webhook.port, quote(webhook.path), webhook.protocol)
                    yield call("await", "pods_answer", gate.deployment, *place)
        case Routed():
            for service in gate.services:
                yield call("await", "routed", gate.deployment, service, "alone" if gate.exclusively else "among-others")
        case Trusted(any_answer=True):
            yield call("await", "reached", json.dumps(gate.obj), PROBE_WEBHOOK, SENTINEL_WEBHOOK)
        case Trusted():
            yield call("await", "trusted", json.dumps(gate.obj), gate.denied_with, PROBE_WEBHOOK, SENTINEL_WEBHOOK)
        case Admitting():
            when = "unless-skipped" if gate.may_skip else "always"
            yield call("await", "admitting", json.dumps(gate.obj), gate.denied_with, when)
        case FenceWatched():
            yield call("fence_holds", gate.lease, ceil(gate.seconds))
        case StoppedLeading() if lease := _lease_of(gate.deployment, script):
            yield call("outlast", lease, gate.deployment, ceil(gate.seconds))
        case Leading():
            yield call("release", gate.lease)
            yield call("leading", gate.lease, gate.deployment)
        case OnlyLeader():
            yield call("await", "only_leader", gate.lease, gate.deployment, gate.other_lease)
        case HelmIdle(release=release):
            yield call("await", "helm_idle", release.namespace, release.name)
            # The page edits the revision that it was printed from, so no other may have come since.
            yield from commands(HelmUntouched(release, script.run_id), script)
        case HelmUntouched(release=release):
            yield call("helm_untouched", release.namespace, release.name, release.revision, signature(gate.run_id))
        case _:
            raise NotByHand(f"a page cannot wait until {gate.reason}")


def _against_saved(function: str, refs: Iterable[Ref], script: Script) -> Iterator[str]:
    for ref in refs:
        if ref not in script.made:  # the page keeps a copy of what it creates
            script.save(ref)
        yield script.call(function, ref)


def _lease_of(deployment: Ref, script: Script) -> Ref | None:
    sides = (script.move.source, script.move.target) if script.move else ()
    return next((side.lease for side in sides if side.deployment == deployment), None)
