"""The release's GitOps owners: suspending them, and what must change in Git before the user resumes them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from llmaz_migrate.errors import BadInput
from llmaz_migrate.gitops import auto_sync, change, flux_version, sync_hooks
from llmaz_migrate.gitops.change import GitChange
from llmaz_migrate.gitops.declared import Declared, version_in
from llmaz_migrate.gitops.owners import is_paused, kustomize_patches, owners_of, pause_owner, resume_command
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.releases import is_downgrade
from llmaz_migrate.kinds.procedure import Health, NextStep
from llmaz_migrate.kinds.upgrade.snapshot import Owners, UpgradeSnapshot
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.findings import error
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, owner_reference_of
from llmaz_migrate.model.patches import is_subset, merged, patch_between
from llmaz_migrate.model.patches import paths as changed_paths
from llmaz_migrate.model.redaction import HIDDEN, redacted
from llmaz_migrate.release.adjustments import adjusted
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.differences import DiffBuilder
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.text import paths
from llmaz_migrate.text.lines import changed_lines
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.text.plain import dump, load_plain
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
        text = "Add these kustomize patches to the manifests. Without them, the next apply can make requests fail:"
        yield NextStep(f"{text}\n{dump({'patches': list(snapshot.owners.patches)}).rstrip()}")
    if git:
        yield NextStep("Once that change is in the cluster, check that the owner matches:", "llmaz-migrate verify")
    for ref in snapshot.owners.refs if snapshot.installs else ():
        syncing = ", with a sync that runs the hooks" if git and git.operation and git.owner == ref else ""
        yield NextStep(f"Only then resume {ref}{syncing}:", _resume(snapshot, ref))


def left(snapshot: UpgradeSnapshot, live: Live) -> Iterator[str]:
    if snapshot.owners.git and snapshot.owners.git.file:
        yield f"Any edit that this run made to {snapshot.owners.git.file}"
    for ref in snapshot.owners.refs if snapshot.options.pause_owner else ():
        yield f"{ref}, suspended. Once Git has the previous version: {_resume(snapshot, ref, live)}"


def agreement(snapshot: UpgradeSnapshot, applied: bool, live: Live) -> Health:
    """Whether a suspended owner is safe to resume. Once it syncs again, it may go on to any version."""
    if not ((git := snapshot.owners.git) and is_paused(live, git.owner)) or _has_moved_on(git, live):
        return Health({})
    label = str(git.owner)
    if differences := list(_disagreements(git, live, applied)):
        cause = f"{git.owner} does not match what runs: {'; '.join(differences)}. Resuming it would undo the run."
        remedy = f"Make this change in Git, and get it into the cluster:\n{git.shown}" if applied else "Revert that."
        return Health({label: "NOT safe to resume"}, (error("owner-disagrees", cause, remedy),))
    if applied and (version := _rendered_otherwise(snapshot, git, live)):
        cause = f"{git.owner} will render the chart as {version}. That is not what runs, so it may replace pods."
        remedy = "Run the same `llmaz-migrate upgrade` again, which renders the chart as that version."
        return Health({label: "NOT safe to resume"}, (error("owner-disagrees", cause, remedy),))
    if not git.version_in:
        return Health({label: "Safe to resume only if its source has the running version, which cannot be checked"})
    return Health({label: f"Agrees, and is safe to resume: {_resume(snapshot, git.owner, live)}"})


def _resume(snapshot: UpgradeSnapshot, ref: Ref, live: Live | None = None) -> str:
    """With `live`, the command has the Application's current sync policy, which Git may have changed."""
    owners, git = snapshot.owners, snapshot.owners.git
    saved, operation = dict(owners.saved_policies).get(ref, ""), git.operation if git and git.owner == ref else None
    if live and ref.kind == APPLICATION and (app := live.get(ref)):
        saved = auto_sync.policy_to_save(live, app) or saved
        operation = operation and sync_hooks.operation(app)
    return resume_command(ref, ref in owners.automated, saved, operation)


def _rendered_otherwise(snapshot: UpgradeSnapshot, git: GitChange, live: Live) -> str:
    """The version as which Flux will render the chart, unless the run has installed it as that."""
    if git.takes_any_digest or not (found := live.get(git.owner)):
        return ""
    declared, overlay = Declared(live, found, git.product), snapshot.chart.overlay
    digest = flux_version.fetched_digest(declared.oci_repository, git.version) if declared.oci_repository else ""
    version, installed = flux_version.rendered(declared, git.version, digest), overlay.chart_version if overlay else ""
    return "" if version == (installed or git.version) else version


def _has_moved_on(git: GitChange, live: Live) -> bool:
    """Whether the owner has itself applied a newer version since."""
    status = dig(live.get(git.owner), "status")
    last = dig(status, "operationState", "syncResult", "revision") or dig(status, "lastAttemptedRevision")
    return is_downgrade(str(last), git.version)


def _disagreements(git: GitChange, live: Live, applied: bool) -> Iterator[str]:
    """Why a sync now would change something. After a rollback only the version and digest are compared."""
    if not (found := live.get(git.owner)):
        return
    if git.version_in:
        (ref, at), wanted = git.version_in, git.version if applied else git.version_before
        if (text := paths.at(live.get(ref), at)) != wanted:
            yield f"{ref} has {'no version' if text is ABSENT else f'the version {text}'}, not {wanted}"
    declared = Declared(live, found, git.product)
    repository = declared.oci_repository
    if not applied:
        if repository and git.digest and flux_version.pinned_digest(declared) == git.digest:
            yield f"{Ref.of(repository)} has the digest of {git.version}"
        return
    if repository and not flux_version.fetched_digest(repository, git.version):
        yield f"{Ref.of(repository)} has not fetched {git.version}"
    effective = merged(declared.values({}), parameters.as_values(declared.helm.get("parameters")))
    readable = () if declared.unread({}) else git.private
    lacking = [path for path in readable if paths.at(effective, path) != paths.at(git.values, path)]
    yield from (f"its values lack {paths.joined(path)}" for path in lacking)
    for path in changed_paths(patch_between(found, git.applied_to(found, effective))):
        if not path.endswith((".version", ".targetRevision")):
            yield f"{path} differs"


def find(desired: Desired, diff: ReleaseDiff, file: str | None) -> Owners:
    installed = desired.installed
    if file and not (installed.owner and installed.owner.values({}) is not None):
        raise BadInput("--git-file is for a chart that a HelmRelease or an Application renders.", "Leave it out.")
    patches = _patches(installed, diff) if installed.owner or installed.is_applied else ()
    git = _change(desired, diff, installed.owner, patches, file or "") if installed.owner else None
    if git and file:
        change.edited_file(git)  # so that a wrong file is refused before the run
    found = {each.ref: each for each in owners_of(installed.live, installed.managed) if each.ref}
    automated = tuple(ref for ref, each in found.items() if each.automated)
    saved = tuple((ref, each.saved_policy) for ref, each in found.items() if each.saved_policy)
    return Owners(refs=tuple(found), automated=automated, saved_policies=saved, patches=patches, git=git)


def _patches(installed: Installed, diff: ReleaseDiff) -> tuple[Obj, ...]:
    """Kustomize patches for our manifest edits that the owner's next apply would undo."""
    how = diff.adjustments.model_copy(update={"keep_all": False, "placeholders": (), "left_out": ()})
    rendered = diff.rendered.documents
    pairs = ((each.obj, ours.obj) for each, ours in zip(rendered, adjusted(rendered, how), strict=True))
    # A client-side apply leaves the fields that it never declared.
    merges = installed.is_applied and not installed.is_server_side
    return tuple(kustomize_patches(pair for pair in pairs if not (merges and is_subset(*pair))))


def _change(desired: Desired, diff: ReleaseDiff, declared: Declared, patches: tuple[Obj, ...], file: str) -> GitChange:
    # Merged into an empty mapping, so that both sides lose their nulls.
    before = merged(merged({}, desired.owners_values or {}), _set_by(declared.flags))
    after = merged(desired.values.combined, _set_by(desired.chart.flags))
    values, pinned = patch_between(before, after), version_in(declared) if not desired.archive.objects else None
    hide, renames = DiffBuilder(desired, diff, (), after).masked_value, desired.values.renames
    from_secrets = {_renamed(path, renames) for path in declared.private}
    in_git = {_renamed(path, renames): paths.at(before, path) for path in paths.leaves(before)}
    given = {path: value for path in paths.leaves(values) if (value := paths.at(values, path)) is not None}
    hidden = {path for path, value in given.items() if hide(path, value) != value and in_git.get(path) != value}
    generator = owner_reference_of(declared.owner)
    text = paths.at(declared.live.get(pinned[0]), pinned[1]) if pinned else ""
    draft = GitChange(
        owner=declared.ref,
        product=declared.product,
        version=desired.chart.version,
        version_in=pinned,
        version_before="" if text is ABSENT else str(text),
        values=values,
        private=tuple(path for path in given if path in from_secrets | hidden),
        renames=renames,
        generator=generator["name"] if generator else "",
        patches=patches,
        file=file,
        digest="" if flux_version.pinned_digest(declared) in ("", desired.digest) else desired.digest,
        takes_any_digest=desired.lacks_digest and not desired.rolled_by_digest,
    )
    has_hooks = declared.ref.kind == APPLICATION and sync_hooks.in_sync(desired.rendering.hooks)
    operation = sync_hooks.operation(draft.applied_to(declared.owner)) if has_hooks else None
    lines, ours = [], [each["patch"] for each in patches]
    for found in filter(None, map(declared.live.get, dict.fromkeys([declared.ref, *(pinned[:1] if pinned else ())]))):
        specs = (_masked(each["spec"], hide, ours) for each in (found, draft.applied_to(found, before)))
        if changed := changed_lines(*(dump({"spec": each}).splitlines() for each in specs)):
            lines += [f"# {Ref.of(found)}", *changed]
    return draft.model_copy(update={"shown": "\n".join(lines), "operation": operation})


def _set_by(given: Iterable[flags.Flag]) -> Obj:
    values: Obj = {}
    for flag in (each for each in flags.setting(given) if each[0] != "--set-file"):
        pairs, is_string = flags.values_set([flag]), flag[0] != "--set"
        typed = [{"name": key, "value": value, "forceString": is_string} for key, value in pairs]
        values = merged(values, parameters.as_values(typed))
    return values


def _renamed(path: paths.Path, renames: Mapping[str, str]) -> paths.Path:
    for old, new in ((paths.split(old), paths.split(new)) for old, new in renames.items()):
        path = new + path[len(old) :] if path[: len(old)] == old else path
    return path


def _masked(value: Any, hide: Callable[[paths.Path, Any], Any], ours: list[str], key: str = "") -> Any:
    if key in ("values", "valuesObject"):
        return dump(hide((), load_plain(value))) if isinstance(value, str) else hide((), value)
    if key == "parameters":
        return [each | {"value": hide((each["name"],), each.get("value"))} for each in value]
    if key == "patch" and value not in ours:
        return HIDDEN
    if isinstance(value, dict):
        return {name: _masked(inner, hide, ours, name) for name, inner in value.items()}
    return [_masked(each, hide, ours) for each in value] if isinstance(value, list) else redacted(value)
