"""What has changed since a run began that makes it unsafe to resume or to roll back."""

from dataclasses import replace

from llmaz_migrate.helm.revisions import foreign_revisions
from llmaz_migrate.kinds.lease.checks import can_be_taken, namespace_exists, same_cluster
from llmaz_migrate.kinds.move.checks.installation import owners
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.user_edits import UserEdits, edit_remedy
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.leases import holder_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, is_terminating
from llmaz_migrate.model.pods import belongs_to, images_of, is_holder
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.certificates import part


def check(move: Move, live: Live) -> Findings:
    snapshot, moved = move.snapshot, move.snapshot.moved
    yield from _placement(move, live)
    back = f"To revert the move, start a new one: llmaz-migrate apply --to-namespace {snapshot.original.namespace}"
    release = snapshot.release
    if release and (foreign := foreign_revisions(live, release, move.run_id)):
        yield error(
            "helm-changed",
            f"Helm has written revision {foreign[-1].number} of the release {release.name} since this run began.",
            f"If that revision left {snapshot.operator} as it was, add --skip-check helm-changed."
            + ("" if move.forward else f" {back}"),
        )
    yield from owners(move, live)
    if move.forward:
        return
    if (found := live.get(moved.deployment)) and _tags(found) != _tags(moved.controller):
        yield error(
            "image-changed",
            f"{moved.deployment} now runs {', '.join(images_of(found))}; a rollback would restore the old image.",
            back,
        )
    elif edited := UserEdits(move, live).at_risk():
        cause = f"A rollback would undo what was edited after it was copied: {some(edited, 10)}."
        # While the old side exists, a rollback must be free to bring it back. It stops before it deletes the copies.
        if live.get(snapshot.original.deployment):
            yield warning("edited-since", f"{cause} It will stop before clean-up.", edit_remedy(move))
        else:
            yield error("edited-since", cause, f"{back}. Or lose the edits: --skip-check edited-since")
    if successor := _successor(move, live):
        yield error(
            "operator-replaced",
            f"{successor} holds {moved.lease}, and is not a pod of {moved.deployment}. There would be two leaders.",
            back,
        )
    # Before the old side is gone, it still has its own Secret and the rollback restores nothing stale.
    secret, original = moved.member(moved.certificate), snapshot.original.certificate
    restored = original and not live.get(original) and not (secret and secret.issued)  # cert-manager's has its own CA
    if secret and restored and (found := live.get(secret.ref)) and part(found, "ca.crt") != part(secret.body, "ca.crt"):
        yield error("ca-changed", f"The CA in {secret.ref} was replaced; the saved certificate is not trusted.", back)


def _placement(move: Move, live: Live) -> Findings:
    placed, lease = move.snapshot.placement, move.target.election
    if placed and lease and lease.cluster:
        wrong = same_cluster(live, lease, placed.cluster_uid)
        yield from wrong or can_be_taken(live, lease, move.target.grant, placed.subjects)
    elif placed and lease and lease.namespace != move.target.namespace:
        yield from namespace_exists(live, lease)


def _successor(move: Move, live: Live) -> Ref | None:
    side = move.snapshot.moved
    holder = holder_of(live.get(side.lease)) if side.lease else ""
    for pod in live.find(kinds.POD, side.namespace) if holder else ():
        if is_holder(pod, holder) and not (belongs_to(pod, move.pods(side).deployment.name) or is_terminating(pod)):
            return Ref.of(pod)
    return None


def _tags(deployment: Obj) -> list[Image]:
    """A sync removes the digest that the move added."""
    return [replace(image, digest="") if image.tag else image for image in map(Image.parse, images_of(deployment))]
