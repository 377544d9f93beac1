"""What the user has set on a release's objects and an upgrade would undo, with the value that keeps each."""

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
from llmaz_migrate.release.user_edits import PLACEMENT, Field, Settings, Undone, fields_of, has, repository
from llmaz_migrate.text import paths
from llmaz_migrate.text.paths import Path
from llmaz_migrate.text.plain import dump

_MOST_GUESSES = 3  # each takes a rendering
# A template that uses one of these may render something else today than it did.
_DEPENDS_ON_THE_MOMENT = re.compile(r"\b(?:lookup|now|sha256sum)\b|\.Release\.(?:Revision|Is)|\.Capabilities")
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
    kept_by: tuple[Path, Any] | None = None  # a value of the new chart, seen to keep it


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
        """Our rollback records the edits that it keeps, where they look like a post-renderer's."""
        said = self.installed.record.description
        is_kept_edit = revisions.is_our_helm_operation(said) and said.startswith(revisions.ROLLBACK)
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
            return []  # the journal has it whole
        is_asked_for = not plan.successor and bool(self.desired.unasked.same(plan.ref))
        return list(deletions.lost_with(self.installed.live, plan, is_asked_for))

    def revived(self) -> list[Ref]:
        """Those that somebody deleted, or a post-renderer took out, and that Helm would make again."""
        old, new = self.diff.old, self.diff.new
        missing = (ref for ref in self._written.refs if not old.successor(ref) and self._is_always_rendered(ref))
        taken_out = (new.successor(ref, old.same) for ref in missing)
        was_made = self.installed.record.release.get("info", {}).get("status") != "failed"
        deleted = (plan.successor for plan in self._objects if was_made and not plan.found)
        return [ref for ref in (*taken_out, *deleted) if ref and ref.kind != kinds.NAMESPACE]

    @property
    def _objects(self) -> list[ObjectPlan]:
        return [each for each in self.diff.objects if each.action != "create"]

    @cached_property
    def _written(self) -> Manifest:
        return self.diff.manifest(templates.render_installed(self.desired.helm, self.installed.record))

    @cached_property
    def _given(self) -> set[str]:
        return _texts_in(self.desired.values_before)

    @cached_property
    def _defaults(self) -> set[str]:
        return _texts_in(dig(self.installed.record.release, "chart", "values", default={}))

    @cached_property
    def _written_again(self) -> Manifest:
        return self.diff.manifest(templates.render_installed(self.desired.helm, self.installed.record))

    @cached_property
    def _has_lost_comments(self) -> bool:
        """Helm begins each file's objects with the file's name, and most post-renderers drop that. Flux's is known."""
        return not (self.installed.owner or any(each.source for each in self.diff.old.documents))

    def _is_foreign(self, loss: Loss) -> bool:
        """Where pods run, in words that neither the installed templates nor any values have."""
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
        """With the named templates that it includes."""
        files = self._templates
        pieces = (piece for text in files.values() for piece in re.split(r'\bdefine\s+"', text)[1:])
        named = {piece.partition('"')[0]: piece for piece in pieces}
        texts = [files.get(self._written.refs[ref].source.partition("/")[2], "")]
        for text in texts:
            texts += [named.pop(name) for name in re.findall(r'"([^"]+)"', text) if name in named]
        return "\n".join(texts)

    def _is_always_rendered(self, ref: Ref) -> bool:
        return not _DEPENDS_ON_THE_MOMENT.search(self._template(ref)) and bool(self._written_again.same(ref))

    def _is_the_charts(self, loss: Loss) -> bool:
        """Where the record differs from a new rendering of its chart, only some differences show a post-renderer."""
        undone, ref = loss.undone, self._written.successor(loss.plan.ref, self.diff.old.same)
        if undone.origin == "unknown":
            return bool(self.installed.release) and not (self._has_lost_comments or self._is_foreign(loss))
        if undone.origin != "post-renderer" or not ref:
            return False
        again = self._written_again.obj(ref)
        if _at(self._written.obj(ref), undone.field) != _at(again, undone.field):
            return True
        if self._has_lost_comments or {"image", *PLACEMENT} & {*undone.field}:
            return False
        return bool(_DEPENDS_ON_THE_MOMENT.search(self._template(ref)))

    def _undone(self, plan: ObjectPlan) -> Iterator[Undone]:
        if not (plan.found and plan.recorded and (wanted := plan.wanted)):
            return
        if plan.in_place:
            wanted = as_patched(self.installed.live, plan.found, plan.recorded, wanted, self.installed.is_server_side)
        ours = self.diff.pinned.pod_labels if self.diff.pinned else {}
        written = self._written.obj(self._written.successor(plan.ref, self.diff.old.same))
        for undone in Settings(plan.found, plan.recorded, written, self._given, self._defaults).undone_by(wanted):
            if (undone.field[-1], undone.now) not in ours.items():
                yield undone

    def _is_asked_for(self, loss: Loss) -> bool:
        """Whether the values or the post-renderer given to this upgrade set that field."""
        unasked, successor, field = self.desired.unasked, loss.plan.successor, loss.undone.field
        before = unasked.obj(unasked.successor(successor)) if successor else None
        now = self.diff.rendered.obj(successor)
        return before is not None and _at(before, field) != _at(now, field)

    def _with_values(self, losses: list[Loss]) -> list[Loss]:
        """A value is guessed by its name, and offered only if the chart then renders the setting."""
        guesses = [list(islice(self._guesses(loss), _MOST_GUESSES)) for loss in losses]
        for turn in range(_MOST_GUESSES):
            open_ = {at: each[turn] for at, each in enumerate(guesses) if each[turn:] and not losses[at].kept_by}
            if not open_:
                break
            values: Obj = {}
            for path, value in open_.values():
                values = paths.with_value(values, path, value) if paths.has_room(values, path) else values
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
        known = sorted({leaf[:n] for leaf in paths.leaves(own) for n in range(1, len(leaf) + 1)}, key=_depth)
        if undone.field[-1] == "image" and undone.now and undone.then:
            found = _for_image(own, known, undone.now, undone.then)
        else:
            found = _for_field(known, undone.field, loss.plan.found or {})
        return (((*(scope or ()), *path), value) for path, value in found)


def _texts_in(values: Obj) -> set[str]:
    return {value for path in paths.leaves(values) if isinstance(value := paths.at(values, path), str)}


def _depth(path: Path) -> tuple[int, str]:
    return len(path), paths.joined(path)


def _for_image(defaults: Obj, known: list[Path], now: str, then: str) -> Iterator[tuple[Path, Any]]:
    mine, tsuccessors = Image.parse(now), Image.parse(then)
    for path in known:
        default = paths.at(defaults, path)
        if not (default and isinstance(default, str)):
            continue
        rest = tsuccessors.repository.removeprefix(default)
        if default == tsuccessors.tag and mine.repository == tsuccessors.repository:
            yield path, mine.tag
        elif default == then:
            yield path, str(replace(tsuccessors, repository=mine.repository))
        elif rest != tsuccessors.repository and rest[:1] in ("", "/") and mine.repository.endswith(rest):
            yield path, mine.repository.removesuffix(rest)


def _for_field(known: list[Path], field: Field, found: Obj) -> Iterator[tuple[Path, Any]]:
    """A value that bears the name of the field, or of one above it. A list is set whole."""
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
