"""Pausing the owners, and telling when they can be resumed. A run never resumes one."""

from collections.abc import Iterator

from llmaz_migrate.gitops.change import GitChange
from llmaz_migrate.gitops.declared import Declared
from llmaz_migrate.gitops.owners import is_paused, pause_owner, resume_command
from llmaz_migrate.helm.releases import is_downgrade
from llmaz_migrate.kinds.procedure import Health, NextStep
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.findings import error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref, dig
from llmaz_migrate.model.patches import merged, patch_between
from llmaz_migrate.model.patches import paths as changed_paths
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.text.plain import dump
from llmaz_migrate.values import parameters


def pause(snapshot: UpgradeSnapshot, live: Live) -> Actions:
    for ref in snapshot.owners.refs if snapshot.options.pause_owner else ():
        yield from pause_owner(live, ref)


def change_in_git(snapshot: UpgradeSnapshot) -> str:
    """Completes "In Git, ..."."""
    if git := snapshot.owners.git:
        return f"make the change that this run prints at its end, for {git.product} {git.version}"
    command = snapshot.wrapping and snapshot.wrapping.values_command
    rewrite = f", rewrite its values with `{command}`" if command else ""
    overrides = f", and set {', '.join(snapshot.overrides)}" if snapshot.overrides else ""
    return f"change the chart's version to {snapshot.chart.version}{rewrite}{overrides}"


def next_steps(snapshot: UpgradeSnapshot) -> Iterator[NextStep]:
    git = snapshot.owners.git
    if git and git.shown:
        where = f"This change is made in {git.file}. Commit it" if git.file else "Make this change in Git"
        yield NextStep(f"{where}:\n{git.shown}")
    yield from map(NextStep, git.by_hand() if git else ())
    if snapshot.owners.patches and not (git and git.version_in):
        said = (
            "Add these kustomize patches to the manifests, or their next apply undoes that, which can refuse requests:"
        )
        yield NextStep(f"{said}\n{dump({'patches': list(snapshot.owners.patches)}).rstrip()}")
    if git:
        yield NextStep("Once the cluster has that, see whether the owner agrees:", "llmaz-migrate verify")
    for ref in snapshot.owners.refs if snapshot.installs else ():
        yield NextStep(f"Only then resume {ref}:", _resume(snapshot, ref))


def left(snapshot: UpgradeSnapshot, live: Live) -> Iterator[str]:
    if snapshot.owners.git and snapshot.owners.git.file:
        yield f"Any edit of this run in {snapshot.owners.git.file}"
    for ref in snapshot.owners.refs if snapshot.options.pause_owner else ():
        yield f"{ref}, paused. Once Git has the earlier version: {_resume(snapshot, ref)}"


def agreement(snapshot: UpgradeSnapshot, applied: bool, live: Live) -> Health:
    """Only while the owner is paused: once it syncs again, it may go on to any version."""
    if not ((git := snapshot.owners.git) and is_paused(live, git.owner)) or _has_moved_on(git, live):
        return Health({})
    label = str(git.owner)
    if differences := list(_disagreements(git, live, applied)):
        cause = f"{git.owner} does not agree with what runs: {'; '.join(differences)}. Resuming it would undo the run."
        remedy = f"Make this change in Git, and let the cluster get it:\n{git.shown}" if applied else "Put that back."
        return Health({label: "NOT safe to resume"}, (error("owner-disagrees", cause, remedy),))
    if not git.version_in:
        return Health({label: "Safe to resume only if its source holds the version that runs, which cannot be seen"})
    return Health({label: f"Agrees, and is safe to resume: {_resume(snapshot, git.owner)}"})


def _resume(snapshot: UpgradeSnapshot, ref: Ref) -> str:
    return resume_command(ref, ref in snapshot.owners.automated)


def _has_moved_on(git: GitChange, live: Live) -> bool:
    """Whether the owner has itself applied a later version since."""
    status = dig(live.get(git.owner), "status")
    last = dig(status, "operationState", "syncResult", "revision") or dig(status, "lastAttemptedRevision")
    return is_downgrade(str(last), git.version)


def _disagreements(git: GitChange, live: Live, applied: bool) -> Iterator[str]:
    """Why a sync now would change something. After a rollback only the version is compared."""
    if not (found := live.get(git.owner)):
        return
    if git.version_in:
        (ref, at), wanted = git.version_in, git.version if applied else git.version_before
        if (said := paths.at(live.get(ref), at)) != wanted:
            yield f"{ref} has {'no version' if said is ABSENT else f'the version {said}'}, not {wanted}"
    if not applied:
        return
    declared = Declared(live, found, git.product)
    effective = merged(declared.values({}), parameters.as_values(declared.helm.get("parameters")))
    readable = () if declared.unread({}) else git.private
    lacking = [path for path in readable if paths.at(effective, path) != paths.at(git.values, path)]
    yield from (f"its values lack {paths.joined(path)}" for path in lacking)
    for path in changed_paths(patch_between(found, git.made_in(found, effective))):
        if not path.endswith((".version", ".targetRevision")):
            yield f"{path} differs"
