"""An upgrade in words."""

from collections.abc import Iterator

from llmaz_migrate.handover.handover import rough_seconds
from llmaz_migrate.helm import storage
from llmaz_migrate.kinds.procedure import NextStep, Outline
from llmaz_migrate.kinds.upgrade.checks import since
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.steps.owners import change_in_git, next_steps
from llmaz_migrate.model.run import Parameters
from llmaz_migrate.model.words import some
from llmaz_migrate.release import immutable

NO_LEADER = "At each hand-over, the controller has no leader for a few seconds. Changes are acted on afterwards."
_UNGUARDED_SYNC = (
    "That sync is an ordinary one: requests can be refused while it replaces pods or widens a Service. Afterwards:"
)


def outline(snapshot: UpgradeSnapshot, product: str, forward: bool, timings: Parameters, more_waits: int) -> Outline:
    """`more_waits` counts the times that a wrapper's steps wait for the API servers."""
    wait, guarded = (
        float(timings["api-server-wait"]),
        bool(forward and snapshot.guard and not snapshot.options.allow_restarts),
    )
    trial = float(timings["restart-trial"]) * guarded
    release, versions = snapshot.release, [f"v{version}" for version in snapshot.versions]
    first, last, applied = versions[0], versions[-1], snapshot.applied
    if first == last:
        title = f"{'Change' if forward else 'Restore'} the values of {product} {last}"
    elif not forward:
        title = f"Take {product} back from {last} to {first}"
    else:
        title = (
            f"Upgrade {product} from {first} to {last}"
            if snapshot.installs
            else f"Prepare {product} {first} for {last}"
        )
    waits, changed = (
        _api_server_waits(snapshot) + more_waits + (guarded and snapshot.guard_must_settle),
        [each for each in snapshot.crds.versions if each.before.storage != each.after.storage],
    )
    ways = {
        f"{each.before.storage} -> {each.after.storage}"
        if forward
        else f"{each.after.storage} -> {each.before.storage}"
        for each in changed
    }
    facts = {
        "Path": " -> ".join(versions if forward else reversed(versions)),
        "Release": f"{release.name} in {release.namespace}" if release else "none, so Helm is not run",
        "Applies as": f"{applied.manager}, on the {'server' if applied.server_side else 'client'}" if applied else "",
        "Pauses" if snapshot.options.pause_owner else "Owner": some(snapshot.owners.refs),
        "Chart": f"{snapshot.chart.shown}, version {snapshot.chart.version}" * forward,
        "Plans": ", ".join(snapshot.plans),
        "Sets": f"{', '.join(snapshot.overrides)} (unless your values say otherwise)"
        * (forward and bool(snapshot.overrides)),
        "Hands over": ", ".join(each.name for each in snapshot.controllers if each.stand_in),
        "Adopts" if forward else "Gives back": some((each.ref for each in snapshot.adopted), 50),
        "Keeps": some(snapshot.protected, 50) * forward,
        "Keeps the passwords in": some(snapshot.passwords_in, 50) * forward,
        "Deletes": some(snapshot.deleted, 50) * forward,
        "Storage": f"{', '.join(sorted(ways))}: {some((each.name for each in changed), 20)}" * bool(changed),
        "Fixed waits": f"{waits * wait + trial:g} s ({waits} x api-server-wait{', and restart-trial' * guarded})"
        * bool(waits),
    }
    return Outline(
        title=title,
        facts={label: fact for label, fact in facts.items() if fact},
        notices=tuple(_notices(snapshot, forward, trial)),
        versions=(first, last),
        seconds=trial + rough_seconds(wait, waits, 2 if any(each.stand_in for each in snapshot.controllers) else 1),
        afterwards=tuple(_afterwards(snapshot)) if forward else (),
    )


def _api_server_waits(snapshot: UpgradeSnapshot) -> int:
    """Two for each round of hand-overs behind a Service, and one for a new storage version."""
    called = [each for each in snapshot.controllers if each.stand_in and each.before.selectors]
    rounds = bool(called) + any(not each.wrapper_hands_over for each in called)
    return 2 * rounds + any(each.before.storage != each.after.storage for each in snapshot.crds.versions)


def _notices(snapshot: UpgradeSnapshot, forward: bool, trial: float) -> Iterator[str]:
    lost_versions = any({*each.before.served} ^ {*each.after.served} for each in snapshot.crds.versions)
    if names := [each.name for each in snapshot.controllers if each.before.selectors and not each.new_paths]:
        # In a rollback, a check lists the workloads that restart.
        spared = snapshot.required and not (snapshot.restarts if forward else snapshot.restart_causes)
        restarts = f", and no {snapshot.workload_noun} is restarted" if spared else ""
        but = ", but for those in a version that goes" * lost_versions
        yield f"No request to {' or '.join(names)} is refused{but}{restarts}."
    if any(each.stand_in and each.all_leases for each in snapshot.controllers):
        yield NO_LEADER
    if trial:
        yield (
            f"A guard holds every restart of a Deployment, StatefulSet or DaemonSet by the new version, from its "
            f"start until it has led for {trial:g} s. If it tries one that no user asked for, the run goes back. A "
            "user's own change waits that long."
        )
        yield ("It does not cover a restart after the trial, pods that the controller deletes itself, or a rollback.")
    has_controller = snapshot.controllers or snapshot.not_handed_over or snapshot.guard
    if forward and has_controller and snapshot.versions[1:] and not snapshot.plans:
        yield "No plan knows this version, so whether its controller restarts workloads is not known. See its notes."
    if forward and not snapshot.installs:
        yield "This only prepares the cluster for an ordinary sync. To have it do the whole upgrade: --apply-objects"
    if snapshot.rollouts.new_pods:
        who = "Helm" if snapshot.release else "The run"
        yield f"{who} replaces the pods of {some(snapshot.rollouts.new_pods, 20)}, by their own rollout."
    for each in snapshot.recreated:
        yield f"{each}." + " Its pods run on meanwhile." * (each.ref.kind in immutable.KEEP_PODS)
    if forward and snapshot.unfinished:
        numbers = some(snapshot.unfinished)
        yield f"Helm did not finish revision {numbers}. What it left is removed, but for CRDs, namespaces and volumes."
    for claim in (each for each in snapshot.claims if forward and not each.obstacle):
        yield f"{claim.ref} is expanded to {claim.size}. A rollback cannot shrink it."
    if forward and snapshot.crds.versions:
        yield "A rollback stores the objects in the earlier version again. It first names those that no longer fit."
    if forward:
        yield from map(since.restart_in_words, snapshot.restarts)


def _afterwards(snapshot: UpgradeSnapshot) -> Iterator[NextStep]:
    yield from (NextStep(each.action.tell) for each in snapshot.after if each.action.tell)
    yield from next_steps(snapshot)
    if snapshot.applied:
        return
    if snapshot.release:
        yield NextStep("To roll back with the same care, and with the CRDs:", "llmaz-migrate rollback")
    elif cause := storage.unreadable():
        yield NextStep(f"{cause} Run `helm upgrade` yourself: {change_in_git(snapshot)}.")
    else:
        yield NextStep(f"In Git, {change_in_git(snapshot)}. Then resume its owner.")
        yield NextStep(_UNGUARDED_SYNC, "llmaz-migrate verify")
