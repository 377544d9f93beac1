"""Whether an upgrade undoes the user's changes, or deletes data."""

import json
import re
import shlex
from collections.abc import Iterator
from itertools import groupby

from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.losses import Loss, Losses
from llmaz_migrate.release.user_edits import PLACEMENT, Undone, field_path, registry, repository

_WHO = {
    "edit": "set on the live object",
    "post-renderer": "set by a post-renderer",
    "values": "from a value that the upgrade drops, or the new chart does not read",
    "unknown": "set by you or by the installed chart",
}
# Any other value may be a password.
_SHOWN = {*PLACEMENT, "image", "replicas", "resources", "priorityClassName", "securityContext", "imagePullPolicy"}
_HOW_TO_KEEP = (
    "Set the Helm value shown. If none is shown, pass your post-renderer again, or one that applies the edit: "
    "--post-renderer PROGRAM"
)


def settings(survey: Survey) -> Findings:
    losses = Losses(survey.installed, survey.desired, survey.diff)
    for (ref, is_error), group in groupby(sorted(losses.settings(), key=_order), _order):
        lines = list(dict.fromkeys(_lines(list(group))))
        cause = "\n".join([f"The upgrade undoes {counted(len(lines), 'setting')} of {ref}:", *lines])
        if is_error:
            yield error("setting-lost", cause, f"{_HOW_TO_KEEP}\nTo accept the loss: --skip-check setting-lost")
        else:
            yield warning("setting-lost", cause, _HOW_TO_KEEP)
    if restored := losses.restored():
        yield warning(
            "setting-lost",
            f"The upgrade recreates objects that were deleted, or removed by a post-renderer: {some(restored, 50)}.",
            "Disable those objects in your values, or pass your post-renderer again.",
        )


def claim_templates(survey: Survey) -> Findings:
    for each in survey.snapshot.recreated:
        old, new = each.claim_sizes
        if gone := sorted(old.keys() - new.keys()):
            yield error(
                "data-dropped",
                f"The chart drops or renames the volume claim {some(gone)} of {each.ref}, so its next pods would "
                "start without their data. The PersistentVolumeClaims stay.",
                "Keep the name with the chart's values. Or move the data, and add --skip-check data-dropped.",
            )


def deletions(survey: Survey) -> Findings:
    losses, deleted = Losses(survey.installed, survey.desired, survey.diff), survey.diff.deleted
    if volumes := [plan.ref for plan in deleted if plan.ref.kind.name in kinds.VOLUMES]:
        yield error(
            "data-dropped",
            f"The chart no longer renders {some(volumes, 50)}, so Helm would delete the data.",
            "Turn on the part of the chart that renders it, or annotate it with helm.sh/resource-policy=keep.",
        )
    for plan in deleted if survey.snapshot.installs else ():
        if reasons := losses.lost_with(plan):
            ref = plan.ref
            kind = ".".join(filter(None, (ref.kind.name.lower(), ref.kind.group)))
            words = [kind, ref.name, *(["-n", ref.namespace] if ref.namespace else [])]
            yield error(
                "objects-dropped",
                f"The chart no longer renders {ref}, which {', and '.join(reasons)}. "
                "A rollback would not restore that.",
                f"Turn on the part of the chart that renders it. Or keep it: kubectl annotate {shlex.join(words)} "
                "helm.sh/resource-policy=keep\nTo delete it: --skip-check objects-dropped",
            )


def passwords(survey: Survey) -> Findings:
    passwords = survey.desired.passwords
    if passwords.unkept:
        yield error(
            "password-changes",
            "The chart generates a password that cannot be kept:" + "".join(f"\n{each}." for each in passwords.unkept),
            "Give the current password in your values. To continue with a new one: --skip-check password-changes",
        )
    if passwords.were_fixed:
        yield warning(
            "password-changes",
            f"The chart now generates {some(passwords.were_fixed, 50)}, where the installed one has a fixed value.",
            "If a database or a client has stored the current one, give it in your values.",
        )


def _order(loss: Loss) -> tuple[str, bool]:
    return str(loss.plan.ref), _is_error(loss)


def _is_error(loss: Loss) -> bool:
    """Whether the loss may keep the new pods from being pulled, scheduled or authorized."""
    undone = loss.undone
    if undone.now is None:
        return False
    if undone.field[-1] == "image" and undone.then:
        elsewhere = registry(undone.now) != registry(undone.then)
        return elsewhere or (undone.origin != "unknown" and repository(undone.now) != repository(undone.then))
    identity = loss.plan.ref.kind == kinds.SERVICE_ACCOUNT and "annotations" in undone.field
    return identity or bool(set(PLACEMENT) & set(undone.field))


def _lines(losses: list[Loss]) -> Iterator[str]:
    containers = {each.undone.field[:-1] for each in losses if each.undone.field[-1] == "name" and not each.undone.then}
    for loss in losses:
        undone = loss.undone
        if whole := next((each for each in containers if undone.field[: len(each)] == each), None):
            yield f"{field_path(whole)} ({_WHO[undone.origin]}) is dropped."
            continue
        shown = loss.plan.ref.kind not in (kinds.SECRET, kinds.CONFIG_MAP) and bool(_SHOWN & set(undone.field))
        yield f"{field_path(undone.field)}{_change(undone, shown)}{_how_to_keep(loss, shown)}"


def _change(undone: Undone, shown: bool) -> str:
    now, then = (f" {_text(each)}" if shown else "" for each in (undone.now, undone.then))
    if undone.now is None:
        return f"{':' if shown else ''}{then} was removed, and is restored."
    result = "is dropped" if undone.then is None else f"becomes{then}" if shown else "is reset to the chart's"
    return f"{':' if shown else ''}{now} ({_WHO[undone.origin]}) {result}."


def _how_to_keep(loss: Loss, shown: bool) -> str:
    if not loss.kept_by:
        return ""
    path, value = loss.kept_by
    key = ".".join(re.sub(r"([.,=\[\\])", r"\\\1", str(part)) for part in path)
    if not shown:
        return f" To keep it, set the value {key}."
    plain = type(value) is int or (isinstance(value, str) and re.fullmatch(r"[a-z][\w./:@-]*[./:-][\w./:@-]*", value))
    flag = f"--set {shlex.quote(f'{key}={value}')}" if plain else f"--set-json {shlex.quote(f'{key}={_json(value)}')}"
    return f" To keep it: {flag}"


def _text(value: object) -> str:
    return str(redacted(value)) if isinstance(value, str) else _json(value)


def _json(value: object) -> str:
    return json.dumps(redacted(value), separators=(",", ":"))
