"""The summary of an upgrade that the user confirms."""

import math
from collections.abc import Iterator, Sequence

from llmaz_migrate.handover.handover import rough_seconds
from llmaz_migrate.helm import storage
from llmaz_migrate.helm.releases import is_downgrade
from llmaz_migrate.kinds.procedure import NextStep, Outline
from llmaz_migrate.kinds.upgrade.actions.action import PlanAction
from llmaz_migrate.kinds.upgrade.actions.verbs import sourced
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.kinds.upgrade.owners import change_in_git, next_steps
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.words import some
from llmaz_migrate.release import immutable


def outline(snapshot: UpgradeSnapshot, product: str, forward: bool, timings: Parameters, more_waits: int) -> Outline:
    """`more_waits` counts the times that a wrapper's steps wait for the API servers."""
    guard = snapshot.guard if forward else None
    is_guarded = bool(guard and guard.denies(snapshot.options))
    has_trial = is_guarded or bool(guard and guard.watches(snapshot.options))
    wait, trial = float(timings["api-server-wait"]), float(timings["restart-trial"]) * has_trial
    waits = _api_server_waits(snapshot) + more_waits + (is_guarded and snapshot.guard_must_settle)
    first, last = f"v{snapshot.versions[0]}", f"v{snapshot.versions[-1]}"
    if forward and snapshot.chart.recorded:
        title = f"Roll {product} back from {first} to {snapshot.chart.reference} ({last})"
    elif forward and is_downgrade(first, last):
        title = f"Downgrade {product} from {first} to {last}"
    elif first == last:
        title = f"{'Apply' if forward else 'Restore'} the values of {product} {last}"
    elif not forward:
        title = f"Roll {product} back from {last} to {first}"
    elif snapshot.installs:
        title = f"Upgrade {product} from {first} to {last}"
    else:
        title = f"Prepare {product} {first} for {last}"
    fixed = f"{waits * wait + trial:g} s ({waits} x api-server-wait{', and restart-trial' * has_trial})"
    facts = _facts(snapshot, forward) | {"Fixed waits": fixed if waits else ""}
    return Outline(
        title=title,
        facts={label: fact for label, fact in facts.items() if fact},
        notices=tuple(_notices(snapshot, forward, trial)),
        versions=(first, last),
        seconds=trial + rough_seconds(wait, waits),
        afterwards=tuple(_afterwards(snapshot)) if forward else (),
        no_way_back=snapshot.irreversible if forward else "",
        unreviewed=snapshot.unreviewed if forward else "",
    )


def _facts(snapshot: UpgradeSnapshot, forward: bool) -> dict[str, str]:
    release, applied, order = snapshot.release, snapshot.applied, 1 if forward else -1
    migrated = [each for each in snapshot.crds.versions if each.before.storage != each.after.storage]
    storage = sorted({" -> ".join((each.before.storage, each.after.storage)[::order]) for each in migrated})
    only_forward = {
        "Chart": f"{snapshot.chart.shown}, version {snapshot.chart.version}",
        "Sets": f"{', '.join(snapshot.overrides)} (unless your values say otherwise)" if snapshot.overrides else "",
        "Keeps": some(snapshot.protected, 50),
        "Keeps the passwords in": some(snapshot.passwords_in, 50),
        "Deletes": some(snapshot.deleted, 50),
    }
    return {
        "Path": " -> ".join(f"v{each}" for each in snapshot.versions[::order]) if snapshot.versions[2:] else "",
        "Release": f"{release.name} in {release.namespace}" if release else "none, so Helm is not run",
        "Applies as": f"{applied.manager}, {'server' if applied.server_side else 'client'}-side" if applied else "",
        "Pauses" if snapshot.options.pause_owner else "Owner": some(snapshot.owners.refs),
        **(only_forward if forward else {}),
        "Plans": ", ".join(snapshot.plans),
        "Adopts" if forward else "Gives back": some((each.ref for each in snapshot.adopted), 50),
        "Storage": f"{', '.join(storage)}: {some((each.name for each in migrated), 20)}" if migrated else "",
    }


def _api_server_waits(snapshot: UpgradeSnapshot) -> int:
    """Two for hand-overs behind a Service, one for those with an election, and one for a new storage version."""
    held = [each for each in snapshot.controllers if each.is_held]
    of_hand_overs = 2 * any(each.before.selectors for each in held) + any(each.elects for each in held)
    return of_hand_overs + any(each.before.storage != each.after.storage for each in snapshot.crds.versions)


def _notices(snapshot: UpgradeSnapshot, forward: bool, trial: float) -> Iterator[str]:
    if forward and snapshot.irreversible:
        yield f"THERE IS NO WAY BACK. {snapshot.irreversible} Once the install has begun, a failure stops the run."
    on_failure = "stops" if snapshot.irreversible else "rolls back"
    lost_versions = any({*each.before.served} ^ {*each.after.served} for each in snapshot.crds.versions)
    if names := [each.name for each in snapshot.controllers if each.before.selectors and each.strategy != "rollout"]:
        # In a rollback, a check lists the workloads that restart.
        spared = snapshot.required and not (snapshot.restarts if forward else snapshot.restart_causes)
        restarts = f", and no {snapshot.workload_noun} is restarted" if spared else ""
        but = ", except in an API version that is removed" * lost_versions
        yield f"No request to {' or '.join(names)} is refused{but}{restarts}."
    yield from _leaders(
        [e for e in snapshot.controllers if e.is_held and e.before.replicas and e.replaces_pods(forward)]
    )
    if trial and snapshot.guard and snapshot.guard.denies(snapshot.options):
        yield (
            f"If the new version tries a restart that no user asked for, the run {on_failure}. Users' rollouts wait "
            "until the step trial ends. The restart guard does not cover later restarts, or a rollback."
        )
    if trial and snapshot.guard and snapshot.guard.watches(snapshot.options):
        yield f"If most of the healthy {some(snapshot.guard.watched)} become unhealthy, the run {on_failure}."
    if forward and snapshot.unreviewed:
        yield snapshot.unreviewed
    if forward and not snapshot.installs:
        yield "This only prepares the cluster for an ordinary sync. For the whole upgrade, add --apply-objects."
    if snapshot.rollouts.new_pods:
        who = "Helm" if snapshot.release else "The run"
        yield f"{who} replaces the pods of {some(snapshot.rollouts.new_pods, 20)}, in an ordinary rollout."
    for each in snapshot.recreated:
        yield f"{each}." + " Its pods keep running." * (each.ref.kind in immutable.KEEP_PODS)
    if forward and snapshot.unfinished:
        numbers = some(snapshot.unfinished)
        yield f"Helm did not finish revision {numbers}. Its leftovers are removed, except CRDs, namespaces and volumes."
    for claim in (each for each in snapshot.claims if forward and not each.obstacle):
        yield f"{claim.ref} is expanded to {claim.size}. A rollback cannot shrink it."
    if forward and snapshot.crds.versions:
        yield "A rollback migrates the storage version back. It first lists the objects that would be invalid."
    if forward:
        yield from map(str, snapshot.restarts)


def _leaders(held: Sequence[ControllerUpgrade]) -> Iterator[str]:
    for seconds in sorted({math.ceil(each.gap_seconds) for each in held if each.leases}):
        names = some(each.name for each in held if each.leases and math.ceil(each.gap_seconds) == seconds)
        how_long = f"up to {seconds} s, until the next try of the Lease" if seconds else "a few seconds"
        yield f"There is one gap with no leader for {names}: {how_long}."
    if names := some(each.name for each in held if each.elects_unseen):
        yield f"No Lease names a pod of {names}. If it elects a leader, it has none until that Lease expires."
    if names := some(each.name for each in held if not each.elects):
        yield f"{names} has no leader election, so its old and new pods both run until the step lead."
    if names := some(each.name for each in held if each.strategy == "one-at-a-time"):
        yield f"There is no room for a second copy of {names}, so it is scaled to its leader first."


def _told(action: PlanAction) -> str:
    return sourced("\n".join(filter(None, (action.tell, action.why))), action.source)


def _afterwards(snapshot: UpgradeSnapshot) -> Iterator[NextStep]:
    yield from (NextStep(_told(each.action)) for each in snapshot.after if each.action.tell)
    yield from next_steps(snapshot)
    if snapshot.applied or (snapshot.release and snapshot.irreversible):
        return
    if snapshot.release:
        yield NextStep("To roll back, with the same hand-over and the previous CRDs:", "llmaz-migrate rollback")
    elif cause := storage.unreadable():
        yield NextStep(f"{cause} Run `helm upgrade` yourself: {change_in_git(snapshot)}.")
    else:
        yield NextStep(f"In Git, {change_in_git(snapshot)}. Then resume Flux or Argo CD.")
        yield NextStep(
            "That is an ordinary sync, so requests can fail while it replaces pods. Afterwards:",
            "llmaz-migrate verify",
        )
