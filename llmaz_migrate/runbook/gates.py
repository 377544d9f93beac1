"""Each Gate as shell commands that wait for the same condition."""

import json
from collections.abc import Callable, Iterator
from itertools import groupby
from math import ceil, isinf
from typing import Any
from urllib.parse import quote

from llmaz_migrate.handover.gates.admission import PROBE_WEBHOOK, SENTINEL_WEBHOOK, Admitting, Reached, Trusted
from llmaz_migrate.handover.gates.clock import Elapsed
from llmaz_migrate.handover.gates.endpoints import PodsAnswer, Routed, review_for
from llmaz_migrate.handover.gates.followers import FollowersAnswer, FollowersRunning
from llmaz_migrate.handover.gates.leader import FenceWatched, Leading, MayLead, OnlyLeader, StoppedLeading
from llmaz_migrate.handover.gates.objects import Gone, Uncalled, Unedited
from llmaz_migrate.handover.gates.pod_admission import PodsAdmitted
from llmaz_migrate.handover.gates.pods import PodsEnded, Running
from llmaz_migrate.helm.gates import HelmIdle, HelmUntouched
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.kinds.move.steps.edits import NoEditLost
from llmaz_migrate.kinds.move.user_edits import compared, is_filled
from llmaz_migrate.model.actions import Gate
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.runbook.script import Script
from llmaz_migrate.runbook.unfit import NotByHand

Commands = Iterator[str]


def commands(gate: Gate, script: Script) -> Commands:
    # By exact type: a subclass may ask for more.
    if not (render := _RENDERINGS.get(type(gate))):
        raise _unknown(gate)
    return render(gate, script)


def preparations(gate: Gate, script: Script) -> Commands:
    """What a gate needs done before its block changes anything."""
    if isinstance(gate, StoppedLeading):
        yield script.call("bookmark", gate.deployment)


def _unknown(gate: Gate) -> NotByHand:
    return NotByHand(f"a page cannot wait until {gate.reason}")


def _elapsed(gate: Elapsed, script: Script) -> Commands:
    yield script.call("sleep", ceil(gate.seconds))


def _gone(gate: Gone, script: Script) -> Commands:
    how = ["await"] if isinf(gate.at_most) else ["attempt", str(ceil(gate.at_most))]
    yield script.call(*how, "gone", gate.ref)


def _unedited(gate: Unedited, script: Script) -> Commands:
    for ref in map(Ref.of, gate.bodies):
        if ref not in script.made:  # the page keeps a copy of what it makes
            script.save(ref)
        yield script.call("unedited", ref)


def _no_edit_lost(gate: NoEditLost, script: Script) -> Commands:
    members = (each for each in compared(gate.move) if not is_filled(gate.move.source, each))
    for ref in (each.ref for each in members if each.ref.kind not in AUTOSCALERS):
        if ref not in script.made:
            script.save(ref)
        yield script.call("no_edit_lost", ref)


def _uncalled(gate: Uncalled, script: Script) -> Commands:
    yield script.call("uncalled", gate.namespace, *gate.services)


def _left_to_the_next(gate: PodsAdmitted | MayLead, script: Script) -> Commands:
    """`running` fails if the namespace refuses a pod, and `leading` if the pods may not lead."""
    return iter(())


def _fence_watched(gate: FenceWatched, script: Script) -> Commands:
    yield script.call("fence_holds", gate.lease, ceil(gate.seconds))


def _running(gate: Running, script: Script) -> Commands:
    yield script.call("await", "running", gate.deployment)


def _pods_ended(gate: PodsEnded, script: Script) -> Commands:
    yield script.call("attempt", ceil(gate.at_most), "pods_ended", gate.deployment, gate.leaving)


def _pods_answer(gate: PodsAnswer, script: Script) -> Commands:
    for request, hooks in groupby(gate.hooks, lambda hook: review_for(hook, gate.deployment.namespace)):
        yield script.call("ask_with", json.dumps(request))
        for hook in hooks:
            place = (hook.service, hook.port, quote(hook.path), hook.protocol)
            yield script.call("await", "pods_answer", gate.deployment, *place)


def _routed(gate: Routed, script: Script) -> Commands:
    for service in gate.services:
        yield script.call("await", "routed", gate.deployment, service, "alone" if gate.exclusively else "among-others")


def _trusted(gate: Trusted, script: Script) -> Commands:
    yield script.call("await", "trusted", json.dumps(gate.obj), gate.denied_with, PROBE_WEBHOOK, SENTINEL_WEBHOOK)


def _reached(gate: Reached, script: Script) -> Commands:
    yield script.call("await", "reached", json.dumps(gate.obj), PROBE_WEBHOOK, SENTINEL_WEBHOOK)


def _admitting(gate: Admitting, script: Script) -> Commands:
    how = "unless-skipped" if gate.may_skip else "always"
    yield script.call("await", "admitting", json.dumps(gate.obj), gate.denied_with, how)


def _stopped_leading(gate: StoppedLeading, script: Script) -> Commands:
    sides = (script.move.source, script.move.target) if script.move else ()
    if not (lease := next((side.lease for side in sides if side.deployment == gate.deployment), None)):
        raise _unknown(gate)
    yield script.call("outlast", lease, gate.deployment, ceil(gate.seconds))


def _leading(gate: Leading, script: Script) -> Commands:
    yield script.call("release", gate.lease)
    yield script.call("leading", gate.lease, gate.deployment)


def _only_leader(gate: OnlyLeader, script: Script) -> Commands:
    yield script.call("await", "only_leader", gate.lease, gate.deployment, gate.other_lease)


def _helm_idle(gate: HelmIdle, script: Script) -> Commands:
    yield script.call("await", "helm_idle", gate.release.namespace, gate.release.name)
    # The page edits the revision that it was printed from, so no other may have come since.
    yield from _helm_untouched(HelmUntouched(gate.release, script.run_id), script)


def _helm_untouched(gate: HelmUntouched, script: Script) -> Commands:
    release = gate.release
    yield script.call("helm_untouched", release.namespace, release.name, release.revision, signature(gate.run_id))


_RENDERINGS: dict[type[Gate], Callable[[Any, Script], Commands]] = {
    Admitting: _admitting,
    Elapsed: _elapsed,
    FenceWatched: _fence_watched,
    FollowersAnswer: _pods_answer,
    FollowersRunning: _running,
    Gone: _gone,
    HelmIdle: _helm_idle,
    HelmUntouched: _helm_untouched,
    Leading: _leading,
    MayLead: _left_to_the_next,
    NoEditLost: _no_edit_lost,
    OnlyLeader: _only_leader,
    PodsAdmitted: _left_to_the_next,
    PodsAnswer: _pods_answer,
    PodsEnded: _pods_ended,
    Reached: _reached,
    Routed: _routed,
    Running: _running,
    StoppedLeading: _stopped_leading,
    Trusted: _trusted,
    Uncalled: _uncalled,
    Unedited: _unedited,
}
