"""hand-over, verify and clean-up: Helm's record gets the flag, and the old Lease goes."""

from llmaz_migrate.handover import lease_grants
from llmaz_migrate.handover.gates.leader import OnlyLeader
from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.field_owners import settle_owners
from llmaz_migrate.helm.gates import HelmIdle
from llmaz_migrate.kinds.lease.snapshot import LeaseMove
from llmaz_migrate.kinds.lease.standby import OldPodsEnded
from llmaz_migrate.model.actions import Actions, Note, delete
from llmaz_migrate.model.leases import is_fence
from llmaz_migrate.model.live import Live
from llmaz_migrate.operators.flags import with_flag


def hand_over(move: LeaseMove, live: Live) -> Actions:
    if not (release := move.snapshot.release):
        return
    yield HelmIdle(release)
    if not (current := records.deployed_record(live, release.name, release.namespace, release.driver)):
        yield Note(f"The Helm release {release.name} has no deployed revision, so its record is left as it is.")
        return
    documents = [
        document.saying(with_flag(document.obj, move.snapshot.flag, move.target.value))
        if document.is_for(move.deployment, release.namespace)
        else document
        for document in manifest.parse(current.manifest)
    ]
    place = f"The Lease of {move.deployment.name} is in {move.target.lease.namespace}"
    fields, description = {"manifest": manifest.render(documents)}, f"{place} ({revisions.signature(move.run_id)})"
    yield from revisions.append(live, release, fields, description)


def verify(move: LeaseMove, live: Live) -> Actions:
    yield OnlyLeader(move.deployment, move.target.lease, move.source.lease)


def clean_up(move: LeaseMove, live: Live) -> Actions:
    source = move.source
    yield OldPodsEnded(move)
    if move.snapshot.services:
        yield from move.callers.restore(live)
    yield from lease_grants.revoke(live, source.grant, source.lease)
    if (found := live.get(source.lease)) and is_fence(found):
        yield delete(found, "a fence left behind would block the namespace for good", source.lease.cluster)
    if release := move.snapshot.release:
        yield from settle_owners(live, release.name, release.namespace, release.driver)
