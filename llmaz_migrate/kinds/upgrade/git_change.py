"""The release's GitOps owners, and what must change in Git so that their next sync keeps the upgrade."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from llmaz_migrate.errors import BadInput
from llmaz_migrate.gitops import git_file
from llmaz_migrate.gitops.change import GitChange
from llmaz_migrate.gitops.declared import Declared, version_in
from llmaz_migrate.gitops.owners import kustomize_patches, owners_of
from llmaz_migrate.helm import flags
from llmaz_migrate.kinds.upgrade.snapshot import Owners
from llmaz_migrate.model.objects import Obj, Ref, owner_reference_of
from llmaz_migrate.model.patches import is_subset, merged, patch_between
from llmaz_migrate.model.redaction import HIDDEN, redacted
from llmaz_migrate.release.adjustments import adjusted
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.differences import Differences
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.text import paths
from llmaz_migrate.text.lines import changed_lines
from llmaz_migrate.text.paths import ABSENT
from llmaz_migrate.text.plain import dump, load_plain
from llmaz_migrate.values import parameters


def owners(desired: Desired, diff: ReleaseDiff, file: str | None) -> Owners:
    installed = desired.installed
    if file and not (installed.owner and installed.owner.values({}) is not None):
        raise BadInput("--git-file is for a chart that a HelmRelease or an Application renders.", "Leave it out.")
    patches = _patches(installed, diff) if installed.owner or installed.is_applied else ()
    git = _change(desired, diff, installed.owner, patches, file or "") if installed.owner else None
    if git and file:
        git_file.edited(git)  # so that a wrong file is refused before the run
    found = {each.ref: each for each in owners_of(installed.live, installed.managed) if each.ref}
    automated = tuple(ref for ref, each in found.items() if each.automated)
    return Owners(refs=tuple(found), automated=automated, patches=patches, git=git)


def _patches(installed: Installed, diff: ReleaseDiff) -> tuple[Obj, ...]:
    """For those of our edits to the rendered objects that the owner's next apply would undo."""
    how = diff.adjustments.model_copy(update={"keep_all": False, "placeholders": (), "left_out": ()})
    rendered = diff.rendered.documents
    pairs = ((each.obj, ours.obj) for each, ours in zip(rendered, adjusted(rendered, how), strict=True))
    # A client-side apply leaves the fields that it never declared.
    merges = installed.is_applied and not installed.is_server_side
    return tuple(kustomize_patches(pair for pair in pairs if not (merges and is_subset(*pair))))


def _change(desired: Desired, diff: ReleaseDiff, declared: Declared, patches: tuple[Obj, ...], file: str) -> GitChange:
    # From nothing, so that both sides lose their nulls.
    before = merged(merged({}, desired.owners_values or {}), _set_by(declared.flags))
    after = merged(desired.values.combined, _set_by(desired.chart.flags))
    values, pinned = patch_between(before, after), version_in(declared) if not desired.archive.objects else None
    hide, renames = Differences(desired, diff, (), after).fit_to_show, desired.values.renames
    from_secrets = {_renamed(path, renames) for path in declared.private}
    in_git = {_renamed(path, renames): paths.at(before, path) for path in paths.leaves(before)}
    private = [
        path
        for path in paths.leaves(values)
        if (value := paths.at(values, path)) is not None
        and (path in from_secrets or (hide(path, value) != value and in_git.get(path) != value))
    ]
    generator = owner_reference_of(declared.owner)
    said = paths.at(declared.live.get(pinned[0]), pinned[1]) if pinned else ""
    made = GitChange(
        owner=declared.ref,
        product=declared.product,
        version=desired.chart.version,
        version_in=pinned,
        version_before="" if said is ABSENT else str(said),
        values=values,
        private=tuple(private),
        renames=renames,
        generator=generator["name"] if generator else "",
        patches=patches,
        file=file,
    )
    lines, ours = [], [each["patch"] for each in patches]
    for found in filter(None, map(declared.live.get, dict.fromkeys([declared.ref, *(pinned[:1] if pinned else ())]))):
        sides = (
            dump({"spec": _masked(each["spec"], hide, ours)}).splitlines()
            for each in (found, made.made_in(found, before))
        )
        if changed := changed_lines(*sides):
            lines += [f"# {Ref.of(found)}", *changed]
    return made.model_copy(update={"shown": "\n".join(lines)})


def _set_by(given: Iterable[flags.Flag]) -> Obj:
    values: Obj = {}
    for flag in flags.setting(given):
        typed = (
            {"name": key, "value": value, "forceString": flag[0] != "--set"} for key, value in flags.values_set([flag])
        )
        values = merged(values, parameters.as_values(list(typed))) if flag[0] != "--set-file" else values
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
