"""Each Change and each Gate as shell commands."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from math import ceil, isinf
from urllib.parse import quote

from llmaz_migrate.handover.fences import CLEAR_FORMER_HOLDER
from llmaz_migrate.handover.gates.endpoints import PodsRespond, Routed, review_for
from llmaz_migrate.handover.gates.leader import FenceWatched, Leading, MayLead, OnlyLeader, StoppedLeading
from llmaz_migrate.handover.gates.objects import Gone, Unedited, Unreferenced
from llmaz_migrate.handover.gates.pod_admission import PodsAdmitted
from llmaz_migrate.handover.gates.pods import PodsTerminated, Running
from llmaz_migrate.handover.probes import PROBE_WEBHOOK, SENTINEL_WEBHOOK, Admitting, Trusted
from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.checks import HelmIdle, HelmUntouched
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.revisions import signature
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.user_edits import NoEditLost, compared, is_filled
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, Elapsed, Gate
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.leases import is_lasting_fence
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import is_secret
from llmaz_migrate.operators import certificates
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.runbook.filters import Filter
from llmaz_migrate.runbook.script import Script
from llmaz_migrate.runbook.unfit import NotByHand

_PIPE = " |\n  "
_NEVER_PRINTED = (kinds.SECRET, kinds.CONFIG_MAP, kinds.DEPLOYMENT)
_KEY_PAIR = ("tls.crt", "tls.key")


def for_change(change: Change, script: Script) -> Iterator[str]:
    kind = change.target.kind
    if kind in (kinds.POD, kinds.REPLICA_SET):
        raise NotByHand(f"it picks single {kind.name}s as it goes, as the strategy trade does, and a page cannot")
    if change.after is None:
        return _delete(change, script)
    script.written[change.target] = None
    if change.verb == "patch" and dig(change.after, "metadata", "managedFields"):
        return iter(())  # left to the last block
    if kind == kinds.LEASE and script.move:
        return _lease(change.target, change.after, script, script.move)
    if isinstance(record := dig(change.after, "data", "release"), Record):
        return _helm(change, record, script)
    if change.before is None:
        return _create(change.target, change.after, script)
    return _patch(change.target, change.before, merged(change.before, change.after), script)


def _delete(change: Change, script: Script) -> Iterator[str]:
    ref = change.target
    if ref.kind == kinds.NAMESPACE:
        yield script.call("remove_namespace_if_empty", ref.name)
        return
    mark = annotations_of(script.made[ref]).get(marks.CREATED_BY_RUN, "") if ref in script.made else change.uid
    yield script.call("remove", ref, *([mark] if mark and ref.kind != kinds.LEASE else []))


def _create(ref: Ref, body: Obj, script: Script) -> Iterator[str]:
    same_name = (one for one in script.found if (one.kind, one.name) == (ref.kind, ref.name))
    if source := ref if script.before.get(ref) else next(same_name, None):
        yield _PIPE.join([*_copy(source, body, script), script.call("create", ref)])
    elif ref.kind in _NEVER_PRINTED:
        raise NotByHand(f"{ref} is not a copy of an object in the cluster, and may hold a secret")
    else:
        literal = Filter(str(ref))
        literal.statements.append(literal.literal(body))
        yield from _trust(literal, script)
        yield _PIPE.join([script.call("jq", "-n", literal), script.call("create", ref)])
    if ref.kind == kinds.DEPLOYMENT and source == ref:
        # The rollback may start before the Deployment was deleted, and after it was scaled to 0.
        scaled_up = f"if .spec.replicas == 0 then .spec.replicas = {body['spec']['replicas']:d} else . end"
        yield script.call("edit", ref, scaled_up)
    script.made[ref] = body


def _copy(source: Ref, body: Obj, script: Script) -> Iterator[str]:
    original = declared(script.save(source))
    yield script.call("saved", source)
    if source.kind == kinds.SECRET and body.get("data") != original.get("data"):
        certificate = certificates.serving_certificate(body)
        original = merged(original, {"data": {key: dig(body, "data", key) for key in _KEY_PAIR}})
        if not certificate or body.get("data") != original["data"]:
            raise NotByHand(f"the copy of {source} gets new secret content")
        until = f"{certificate.not_valid_after_utc:%Y%m%d%H%M%SZ}"
        yield script.call("reissue", until, *certificates.dns_names(body))
    edits = Filter(str(source), original, ["declared"]).change(original, body)
    if edits.ca_bundle:
        raise NotByHand(f"the copy of {source} trusts another CA")
    if edits.reads_original:
        edits.statements.insert(0, ". as $was")
    yield script.call("query", edits)


def _patch(ref: Ref, old: Obj, new: Obj, script: Script) -> Iterator[str]:
    if is_secret(ref) and new.keys() - {"metadata"}:
        raise NotByHand(f"it writes secret content to {ref}")
    whole_read_needed = ref.kind != kinds.CRD and ref not in script.made
    edits = Filter(str(ref), script.before.get(ref) if whole_read_needed else None).change(old, new)
    if edits.reads_original:
        script.save(ref)
    yield from _trust(edits, script)
    yield script.call("edit", ref, edits)


def _trust(edits: Filter, script: Script) -> Iterator[str]:
    """A `caBundle` is read from a webhook configuration that already has it."""
    if not edits.ca_bundle:
        return
    side = script.move.snapshot.original if script.move else None
    known = side.webhooks(script.before) if side else []
    if not (webhook := next((webhook for webhook in known if webhook.ca_bundle == edits.ca_bundle), None)):
        raise NotByHand(f"{edits.subject} is to trust a CA that nothing in the cluster trusts yet")
    yield script.call("trust_as", webhook.source, webhook.service)


def _lease(lease: Ref, after: Obj, script: Script, move: Move) -> Iterator[str]:
    """Who holds a Lease is known only when the block runs, so each verb is a function that looks first."""
    seconds = move.snapshot.lease_seconds
    fences = is_lasting_fence(after)
    if fences and lease == move.target.lease:
        yield script.call("fence_new_lease", lease, move.target.deployment, seconds)
    elif fences and lease == move.source.lease:
        yield script.call("fence", lease)
    elif lease == move.target.lease and dig(after, "spec", "renewTime"):
        yield script.call("shorten", lease, seconds)
    elif dig(after, "spec", "holderIdentity") != "" and after != CLEAR_FORMER_HOLDER:
        # `leading` releases the fence, and `outlast` removes that annotation.
        raise NotByHand(f"a page cannot make its change to {lease}")


def _helm(change: Change, record: Record, script: Script) -> Iterator[str]:
    namespace, release = change.target.namespace, str(record.release["name"])
    if change.verb == "patch":
        if labels_of(change.after or {}) != {"status": "superseded"}:
            raise NotByHand(f"it repairs the release record {change.target}")
        yield script.call("helm_supersede", namespace, release)
        return
    history = records.find_history(script.before, release, namespace, storage.driver_of(change.target.kind))
    if not (base := records.deployed(history)):
        raise NotByHand(f"the release {release} has no deployed revision")
    script.save(base.ref)
    first = records.read(script.before, base)[1]
    unsaid = dict.fromkeys(("manifest", "version", "info"))
    edits = Filter("the release record", first.release).change(first.release | unsaid, record.release | unsaid)
    if record.manifest != first.manifest:
        edits.statements.append(f".manifest |= {edits.rearranged(record.manifest, first.manifest)}")
    appending = script.call("helm_append", namespace, release, record.description, edits)
    yield _PIPE.join([script.call("saved", base.ref), appending])


def for_gate(gate: Gate, script: Script) -> Iterator[str]:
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
            yield from for_gate(HelmUntouched(release, script.run_id), script)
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
