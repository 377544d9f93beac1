"""The user's changes to a release's objects that an upgrade would undo, and the Helm values that keep them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import revisions, templates
from llmaz_migrate.helm.pins import decoded
from llmaz_migrate.model import kinds
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import by_key
from llmaz_migrate.release import deletions
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.release.diff import ObjectPlan, ReleaseDiff
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.release.manifest import Manifest, as_patched
from llmaz_migrate.release.user_edits import PLACEMENT, Field, ObjectEdits, Undone, fields_of, has, repository
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import Path
from llmaz_migrate.text.plain import dump
from llmaz_migrate.values.release_values import tree_of

_MOST_GUESSES = 3  # each needs a rendering
# A template that uses one of these may render differently each time.
_NOT_REPRODUCIBLE = re.compile(r"\b(?:lookup|now|sha256sum)\b|\.Release\.(?:Revision|Is)|\.Capabilities")
# What charts commonly call the value for a field, beside the field's own name.
_ALSO_CALLED = {
    "replicas": ("replicaCount",),
    "annotations": ("podAnnotations",),
    "labels": ("podLabels",),
    "securityContext": ("containerSecurityContext", "podSecurityContext"),
    "args": ("extraArgs",),
    "env": ("extraEnv", "extraEnvVars"),
    "volumes": ("extraVolumes",),
    "volumeMounts": ("extraVolumeMounts",),
}


@dataclass(frozen=True, slots=True)
class Loss:
    plan: ObjectPlan
    undone: Undone
    kept_by: tuple[Path, Any] | None = None  # a value with which the new chart was seen to keep it


@dataclass(frozen=True)
class Losses:
    installed: Installed
    desired: Desired
    diff: ReleaseDiff

    def settings(self) -> list[Loss]:
        found = [Loss(plan, undone) for plan in self._objects for undone in self._undone(plan)]
        found = [loss for loss in found if not self._is_asked_for(loss) and not self._is_the_charts(loss)]
        found = [loss for loss in found if not self._is_a_failed_revisions(loss)]
        return self._with_values(list(map(self._with_true_origin, found)))

    def _with_true_origin(self, loss: Loss) -> Loss:
        """Our rollback writes the edits that it keeps into the record, where they look like a post-renderer's."""
        description = self.installed.record.description
        is_kept_edit = revisions.is_our_helm_operation(description) and description.startswith(revisions.ROLLBACK)
        if is_kept_edit and loss.undone.origin == "post-renderer" and not self._has_lost_comments:
            return replace(loss, undone=replace(loss.undone, origin="edit"))
        return loss

    def _is_a_failed_revisions(self, loss: Loss) -> bool:
        if not self.installed.unfinished or loss.undone.origin == "edit":
            return False
        deployed, field = self.installed.deployed, loss.undone.field
        return bool(_at(deployed.obj(loss.plan.ref), field) != _at(loss.plan.recorded, field))

    def lost_with(self, plan: ObjectPlan) -> list[str]:
        if self.installed.is_applied and plan.ref.kind in (kinds.SECRET, kinds.CONFIG_MAP):
            return []  # the journal has a full copy
        is_requested = not plan.successor and bool(self.desired.carried_over.same(plan.ref))
        return list(deletions.lost_with(self.installed.live, plan, is_requested))

    def restored(self) -> list[Ref]:
        """The objects that somebody deleted or a post-renderer removed, and that Helm would create again."""
        old, new = self.diff.old, self.diff.new
        missing = (ref for ref in self._pristine.refs if not old.successor(ref) and self._is_always_rendered(ref))
        removed = (new.successor(ref, old.same) for ref in missing)
        was_created = self.installed.record.release.get("info", {}).get("status") != "failed"
        deleted = (plan.successor for plan in self._objects if was_created and not plan.found)
        return [ref for ref in (*removed, *deleted) if ref and ref.kind != kinds.NAMESPACE]

    @property
    def _objects(self) -> list[ObjectPlan]:
        return [each for each in self.diff.objects if each.action != "create"]

    @cached_property
    def _pristine(self) -> Manifest:
        """What the installed chart renders with no post-renderer."""
        return self.diff.manifest(templates.render_installed(self.desired.helm, self.installed.record))

    @cached_property
    def _value_texts(self) -> tuple[set[str], set[str]]:
        """The strings in the release's values, and in the installed chart's defaults."""
        return _texts_in(self.desired.values_before), _texts_in(dig(self.installed.record.release, "chart", "values"))

    @cached_property
    def _pristine_again(self) -> Manifest:
        return self.diff.manifest(templates.render_installed(self.desired.helm, self.installed.record))

    @cached_property
    def _has_lost_comments(self) -> bool:
        """Most post-renderers drop Helm's `# Source:` comments. Flux's does too, but the run reproduces it."""
        return not (self.installed.owner or any(each.source for each in self.diff.old.documents))

    def _is_foreign(self, loss: Loss) -> bool:
        """Whether a scheduling field has a string that is in neither the installed templates nor any values."""
        document, release = self.diff.old.refs[loss.plan.ref], self.installed.record.release
        if document.subchart or not ({*PLACEMENT} - {"affinity"}).intersection(loss.undone.field):
            return False
        known = dump([release.get("config"), dig(release, "chart", "values")]) + "".join(self._templates.values())
        items = loss.undone.now if isinstance(loss.undone.now, list) else [loss.undone.now]
        texts = (text for item in items for text in _texts_in({"item": item}))
        return any(text not in known and self.installed.name not in text for text in texts)

    @cached_property
    def _templates(self) -> dict[str, str]:
        files = dig(self.installed.record.release, "chart", "templates", default=[])
        return {each["name"]: decoded(each.get("data") or "") for each in files}

    def _template(self, ref: Ref) -> str:
        """The template that renders the object, with the named templates that it includes."""
        files = self._templates
        pieces = (piece for text in files.values() for piece in re.split(r'\bdefine\s+"', text)[1:])
        named = {piece.partition('"')[0]: piece for piece in pieces}
        texts = [files.get(self._pristine.refs[ref].source.partition("/")[2], "")]
        for text in texts:
            texts += [named.pop(name) for name in re.findall(r'"([^"]+)"', text) if name in named]
        return "\n".join(texts)

    def _is_always_rendered(self, ref: Ref) -> bool:
        return not _NOT_REPRODUCIBLE.search(self._template(ref)) and bool(self._pristine_again.same(ref))

    def _is_the_charts(self, loss: Loss) -> bool:
        """Whether the chart itself, and no post-renderer, explains why the record differs from a new rendering."""
        undone, ref = loss.undone, self._pristine.successor(loss.plan.ref, self.diff.old.same)
        if undone.origin == "unknown":
            return bool(self.installed.release) and not (self._has_lost_comments or self._is_foreign(loss))
        if undone.origin != "post-renderer" or not ref:
            return False
        again = self._pristine_again.obj(ref)
        if _at(self._pristine.obj(ref), undone.field) != _at(again, undone.field):
            return True
        if self._has_lost_comments or {"image", *PLACEMENT} & {*undone.field}:
            return False
        return bool(_NOT_REPRODUCIBLE.search(self._template(ref)))

    def _undone(self, plan: ObjectPlan) -> Iterator[Undone]:
        if not (plan.found and plan.recorded and (wanted := plan.wanted)):
            return
        if plan.in_place:
            wanted = as_patched(self.installed.live, plan.found, plan.recorded, wanted, self.installed.is_server_side)
        ours = self.diff.pinned.pod_labels if self.diff.pinned else {}
        pristine = self._pristine.obj(self._pristine.successor(plan.ref, self.diff.old.same))
        for undone in ObjectEdits(plan.found, plan.recorded, pristine, *self._value_texts).undone_by(wanted):
            if (undone.field[-1], undone.now) not in ours.items():
                yield undone

    def _is_asked_for(self, loss: Loss) -> bool:
        """Whether the values or the post-renderer given to this upgrade set that field."""
        carried_over, successor, field = self.desired.carried_over, loss.plan.successor, loss.undone.field
        before = carried_over.obj(carried_over.successor(successor)) if successor else None
        now = self.diff.rendered.obj(successor)
        return before is not None and _at(before, field) != _at(now, field)

    def _with_values(self, losses: list[Loss]) -> list[Loss]:
        """A Helm value is guessed by its name, and offered only if the chart then renders the setting."""
        guesses = [list(islice(self._guesses(loss), _MOST_GUESSES)) for loss in losses]
        for turn in range(_MOST_GUESSES):
            open_ = {at: each[turn] for at, each in enumerate(guesses) if each[turn:] and not losses[at].kept_by}
            if not open_:
                break
            values = tree_of(open_.values())
            try:
                result = self.desired.with_values(dump(values))
            except BadInput:
                continue
            for at, (path, value) in open_.items():
                loss, successor = losses[at], losses[at].plan.successor
                if successor and paths.at(values, path) == value and _keeps(result.obj(successor), loss.undone):
                    losses[at] = replace(loss, kept_by=(path, value))
        return losses

    def _guesses(self, loss: Loss) -> Iterator[tuple[Path, Any]]:
        undone, chart = loss.undone, self.desired.archive.chart
        source = self.diff.new.refs[loss.plan.successor] if loss.plan.successor else None
        scope = source.subchart if source and source.source else None
        for key in scope or ():
            chart = chart.subcharts.get(key, chart)
        own = {key: value for key, value in chart.defaults.items() if scope is None or key not in chart.subcharts}
        keys = {leaf[:n] for leaf in paths.leaves(own) for n in range(1, len(leaf) + 1)}
        known = sorted(keys, key=lambda path: (len(path), paths.joined(path)))
        if undone.field[-1] == "image" and undone.now and undone.then:
            found = _for_image(own, known, undone.now, undone.then)
        else:
            found = _for_field(known, undone.field, loss.plan.found or {})
        return (((*(scope or ()), *path), value) for path, value in found)


def _texts_in(values: Obj) -> set[str]:
    return {value for path in paths.leaves(values) if isinstance(value := paths.at(values, path), str)}


def _for_image(defaults: Obj, known: list[Path], now: str, then: str) -> Iterator[tuple[Path, Any]]:
    mine, theirs = Image.parse(now), Image.parse(then)
    for path in known:
        default = paths.at(defaults, path)
        if not (default and isinstance(default, str)):
            continue
        rest = theirs.repository.removeprefix(default)
        if default == theirs.tag and mine.repository == theirs.repository:
            yield path, mine.tag
        elif default == then:
            yield path, str(replace(theirs, repository=mine.repository))
        elif rest != theirs.repository and rest[:1] in ("", "/") and mine.repository.endswith(rest):
            yield path, mine.repository.removesuffix(rest)


def _for_field(known: list[Path], field: Field, found: Obj) -> Iterator[tuple[Path, Any]]:
    """The values that are named like the field, or like one above it. A list is set whole."""
    if field[-1].startswith("["):
        field = field[:-1]
    start = max((at + 1 for at, key in enumerate(field) if key.startswith("[")), default=0)
    for at in reversed(range(start, len(field))):
        names = (field[at], *_ALSO_CALLED.get(field[at], ()))
        yield from (((*path, *field[at + 1 :]), _whole(found, field)) for path in known if path[-1] in names)


def _whole(obj: Any, field: Field) -> Any:
    for above, key in zip(("", *field), field, strict=False):
        obj = (by_key(above, obj) or {}).get(key[1:-1]) if key.startswith("[") else (obj or {}).get(key)
    return obj


def _at(obj: Obj | None, field: Field) -> Any:
    return fields_of(obj).get(field)


def _keeps(obj: Obj | None, undone: Undone) -> bool:
    value = _at(obj, undone.field)
    if undone.field[-1] == "image" and value and undone.then and repository(undone.now) != repository(undone.then):
        return repository(value) == repository(undone.now)
    return obj is not None and has(value, undone.now)
