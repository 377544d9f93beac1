"""Each Change as shell commands."""

from collections.abc import Iterator

from llmaz_migrate.handover.fences import CLEAR_FORMER_HOLDER
from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.records import Record
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.leases import is_lasting_fence
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import is_secret
from llmaz_migrate.operators import certificates
from llmaz_migrate.operators.references import find_webhooks
from llmaz_migrate.runbook.filters import Filter
from llmaz_migrate.runbook.script import Script
from llmaz_migrate.runbook.unfit import NotByHand

_PIPE = " |\n  "
_NEVER_PRINTED = (kinds.SECRET, kinds.CONFIG_MAP, kinds.DEPLOYMENT)
_KEY_PAIR = ("tls.crt", "tls.key")


def commands(change: Change, script: Script) -> Iterator[str]:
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
        yield script.call(
            "edit", ref, f"if .spec.replicas == 0 then .spec.replicas = {body['spec']['replicas']:d} else . end"
        )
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
    known = find_webhooks(script.before, side.namespace, side.services) if side else []
    if not (webhook := next((webhook for webhook in known if webhook.ca_bundle == edits.ca_bundle), None)):
        raise NotByHand(f"{edits.subject} is to trust a CA that nothing in the cluster trusts yet")
    yield script.call("trust_as", webhook.source, webhook.service)


def _lease(lease: Ref, after: Obj, script: Script, move: Move) -> Iterator[str]:
    """Who holds a Lease is known only when the block runs, so each verb is a function that looks first."""
    seconds = move.snapshot.lease_seconds
    fences = is_lasting_fence(after)
    if fences and lease == move.target.lease:
        yield script.call("hold_back", lease, move.target.deployment, seconds)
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
    base = records.deployed(records.history(script.before, release, namespace, storage.driver_of(change.target.kind)))
    if not base:
        raise NotByHand(f"the release {release} has no deployed revision")
    script.save(base.ref)
    first = records.read(script.before, base)[1]
    unsaid = dict.fromkeys(("manifest", "version", "info"))
    edits = Filter("the release record", first.release).change(first.release | unsaid, record.release | unsaid)
    if record.manifest != first.manifest:
        edits.statements.append(f".manifest |= {edits.rearranged(record.manifest, first.manifest)}")
    appending = script.call("helm_append", namespace, release, record.description, edits)
    yield _PIPE.join([script.call("saved", base.ref), appending])
