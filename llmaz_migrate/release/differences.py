"""What an upgrade changes in images, values, manifests and RBAC, with secrets masked."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from llmaz_migrate.helm import flags
from llmaz_migrate.model import kinds
from llmaz_migrate.model.diff import Diff, ImageChange, ObjectChange, RbacChange, ValueChange
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.redaction import (
    HIDDEN,
    HIDDEN_NEW,
    holds_secret,
    is_private,
    masked,
    redacted,
    scalars,
    secret_texts,
    with_changes_marked,
    without_texts,
)
from llmaz_migrate.release import schema_changes
from llmaz_migrate.release.desired import Desired
from llmaz_migrate.release.diff import ReleaseDiff
from llmaz_migrate.release.user_edits import fields_of
from llmaz_migrate.text import paths
from llmaz_migrate.text.lines import changed_lines
from llmaz_migrate.text.paths import ABSENT, Path
from llmaz_migrate.text.plain import dump_inline, dump_to_show

# These change on every object in every upgrade.
_UNVERSIONED = {"metadata": {"labels": dict.fromkeys(("helm.sh/chart", "app.kubernetes.io/version"))}}
# These keys are never masked, even under a parent such as secretController.
_NEVER_SECRET = ("image", "registry", "repository", "tag", "digest", "cpu", "memory", "port", "replicas")
Grant = tuple[str, str]  # a verb and its resource, or a role and its subject


@dataclass(frozen=True)
class DiffBuilder:
    desired: Desired
    diff: ReleaseDiff
    own_crds: Collection[str]  # the CRDs from crds/ that the run updates
    values: Obj  # the release's new values

    def all(self) -> Diff:
        return Diff(tuple(self._images()), tuple(self._values()), tuple(self._objects()), tuple(self._rbac()))

    def _images(self) -> Iterator[ImageChange]:
        for plan in self.diff.objects:
            yield from self._images_of(plan.successor or plan.ref, plan.recorded and plan.found, plan.wanted)
        for obj in self.desired.hooks.objects if self.desired.hooks else ():
            yield from self._images_of(Ref.of(obj), None, obj)

    def _images_of(self, ref: Ref, *sides: Obj | None) -> Iterator[ImageChange]:
        before, after = ({at: each for at, each in fields_of(obj).items() if at[-1] == "image"} for obj in sides)
        for field in {**before, **after}:
            if before.get(field) != after.get(field) and ref.kind not in (kinds.SECRET, kinds.CONFIG_MAP):
                container = next((key[1:-1] for key in field if key.startswith("[")), "")
                yield ImageChange(ref, container, *(self._scrubbed(side.get(field)) for side in (before, after)))

    def _values(self) -> Iterator[ValueChange]:
        """The changes in the release's values, then in the defaults that both charts have."""
        before = self.desired.values_before
        for path in dict.fromkeys((*paths.leaves(before), *paths.leaves(self.values))):
            yield from self._value(path, before, self.values, "value")
        old, new = self.desired.values.defaults_before, self.desired.archive.chart.defaults
        for path in paths.leaves(old):
            if paths.at(new, path) is not ABSENT and paths.at(self.values, path) is ABSENT:
                yield from self._value(path, old, new, "default")

    def _value(self, path: Path, old: Obj, new: Obj, source: Any) -> Iterator[ValueChange]:
        if (before := paths.at(old, path)) != (after := paths.at(new, path)):
            was, now = (each if each is ABSENT else self.masked_value(path, each) for each in (before, after))
            now = with_changes_marked(before, after, was, now)
            yield ValueChange(paths.joined(path), source, _inline(was), _inline(now))

    def masked_value(self, path: Path, value: Any) -> Any:
        """Any value may be a password, so a string is shown only if a manifest or a chart's defaults show it anyway."""
        if isinstance(value, dict):
            return {key: self.masked_value((*path, value.get("name"), key), inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.masked_value(path, item) for item in value]
        if value in (None, "") or isinstance(value, bool):
            return value
        if self._scrubbed(value) != value:
            return HIDDEN
        if path and (path[-1], str(value)) in self._defaults:
            return redacted(value) if path[-1] in _NEVER_SECRET or not holds_secret(path, value) else HIDDEN
        return value if not is_private(path) and str(value) in self._visible else HIDDEN

    def _objects(self) -> Iterator[ObjectChange]:
        for plan in self.diff.objects:
            before, after = (each and merged(each, _UNVERSIONED) for each in (plan.recorded, plan.wanted))
            was, now = plan.ref if plan.recorded else None, plan.successor
            schema = self._schema(self.diff.old.whole(was), self.diff.new.whole(now)) if was and now else ()
            if before != after or schema:
                lines, ref = self._lines(before, after) if now else [], now or plan.ref
                verb = "change" if was and now else plan.action
                yield ObjectChange(ref, verb, was if was != ref else None, (*lines, *_as_lines(schema)), schema)
        for document in self.desired.rendering.crds:
            if not (found := self.diff.old.cluster.get(ref := document.ref(""))):
                yield ObjectChange(ref, "create", None, ())
            elif ref.name in self.own_crds and (schema := self._schema(found, document.whole())):
                yield ObjectChange(ref, "change", None, _as_lines(schema), schema)

    def _schema(self, before: Obj, after: Obj) -> tuple[str, ...]:
        return tuple(schema_changes.between(before, after)) if after["kind"] == kinds.CRD.name else ()

    def _rbac(self) -> Iterator[RbacChange]:
        for plan in self.diff.objects:
            added, removed = (tuple(self._scrubbed(each)) for each in rbac_changes(plan.recorded, plan.wanted))
            if added or removed:
                yield RbacChange(plan.successor or plan.ref, added, removed)

    def _lines(self, before: Obj | None, after: Obj | None) -> list[str]:
        was = self._masked(before)
        now = with_changes_marked(before, after, was, self._masked(after))
        return changed_lines(*(dump_to_show(each).splitlines() if each else [] for each in (was, now)))

    def _masked(self, obj: Obj | None) -> Obj:
        if obj and obj["kind"] == kinds.CRD.name:
            obj = obj | {"spec": obj["spec"] | {"versions": "(not shown)"}}
        return dict(self._scrubbed(masked(obj))) if obj else {}

    def _scrubbed(self, value: Any) -> Any:
        """A chart may also put a secret where no name gives it away, such as a URL or an argument."""
        if isinstance(value, dict):
            return {key: HIDDEN if holds_secret((key,), each) else self._scrubbed(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._scrubbed, value))
        if isinstance(value, int) and str(value) in self._secrets:
            return HIDDEN
        return without_texts(value, self._secrets) if isinstance(value, str) else value

    @cached_property
    def _objects_of_both(self) -> list[Obj]:
        return [each.obj for side in (self.diff.old, self.diff.new) for each in side.refs.values()]

    @cached_property
    def _defaults(self) -> set[tuple[str, str]]:
        charts = self.desired.values.defaults_before, self.desired.archive.chart.defaults
        return {(path[-1], str(value)) for each in charts for path, value in scalars(each, ())}

    @cached_property
    def _visible(self) -> str:
        return "\n".join(str(text) for obj in self._objects_of_both for _, text in scalars(self._masked(obj), ()))

    @cached_property
    def _secrets(self) -> list[str]:
        by_flag = dict(flags.values_set(self.desired.requested.flags))  # which `values` lack if Helm gave none
        given = (self.values, self.desired.values_before, by_flag)
        return secret_texts(self._objects_of_both, given, self.desired.passwords.texts)


def _as_lines(changes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f" ({each})" for each in changes)


def _inline(value: Any) -> str | None:
    return None if value is ABSENT else HIDDEN_NEW if value == HIDDEN_NEW else dump_inline(value)


def rbac_changes(before: Obj | None, after: Obj | None) -> tuple[list[str], list[str]]:
    """The permissions and bindings that are added and removed, however the rules are grouped."""
    old, new = _grants(before), _grants(after)
    joint = " to " if "roleRef" in (after or before or {}) else " on "
    return _in_words(new - old, joint), _in_words(old - new, joint)


def _grants(obj: Obj | None) -> set[Grant]:
    if not obj or Ref.of(obj).kind.group != kinds.ROLE.group:
        return set()
    role = f"{dig(obj, 'roleRef', 'kind')} {dig(obj, 'roleRef', 'name')}"
    grants = {(role, _subject(each)) for each in obj.get("subjects") or []}
    for rule in obj.get("rules") or []:
        verbs, groups, resources, names, urls = (
            [str(each or "") for each in dig(rule, key, default=[])]
            for key in ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
        )
        targets = (
            f"{resource}.{group}".rstrip(".") + f" named {name}" * bool(name)
            for resource, group, name in product(resources, groups, names or [""])
        )
        grants.update(product(verbs, (*targets, *urls)))
    return grants


def _subject(subject: Obj) -> str:
    return f"{subject.get('kind')} " + "/".join(str(subject[key]) for key in ("namespace", "name") if subject.get(key))


def _in_words(grants: set[Grant], joint: str) -> list[str]:
    verbs, targets = defaultdict(list), defaultdict(list)
    for verb, target in sorted(grants):
        verbs[target].append(verb)
    for target, its in sorted(verbs.items()):
        targets[", ".join(its)].append(target)
    return [f"{its}{joint}{', '.join(each)}" for its, each in targets.items()]
