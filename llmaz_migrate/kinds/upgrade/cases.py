"""Runs the cases of a plan's actions, with no cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack, cast

from packaging.version import Version

from llmaz_migrate.kinds.upgrade.actions.action import PlanAction
from llmaz_migrate.kinds.upgrade.actions.conditions import Case
from llmaz_migrate.kinds.upgrade.actions.verbs import Situation
from llmaz_migrate.model.live import Filters, Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, labels_of
from llmaz_migrate.model.patches import merged

_RELEASE, _NAMESPACE = "release", "namespace"


def wrong(action: PlanAction) -> Iterator[tuple[str, int]]:
    """The list and the index of each case that has the other result."""
    for expected in ("fires", "passes") if action.cases else ():
        for index, case in enumerate(getattr(action.cases, expected)):
            if _fires(action, case) != (expected == "fires"):
                yield expected, index


def _fires(action: PlanAction, case: Case) -> bool:
    action = action.placed(_RELEASE, _NAMESPACE)
    ignored = {name: "" for name in ("installed", "target") if not getattr(case, name)}
    when = action.when and action.when.model_copy(update=ignored)
    objects = [_completed(obj, action, str(index)) for index, obj in enumerate(case.object)]
    live, versions = cast(Live, _Listed(objects, case.kubernetes)), (case.installed, case.target)
    installed, target = (Version(each or "0") for each in versions)
    situation = Situation(live, _RELEASE, _NAMESPACE, installed, target, case.values)
    if when and not when.affected(situation, must_read=True):
        return False
    if action.require:
        return any(action.require.findings(situation, ""))
    return not (action.patch or action.delete) or bool(action.verb.saved(live, lambda obj: obj))


def _completed(obj: Obj, action: PlanAction, uid: str) -> Obj:
    query = next(action.queries, None)
    kind = query.kinds[0][0] if query else Kind("v1", "ConfigMap")
    name, namespace = (query.name, query.namespace) if query else ("", "")
    return dict(merged(kind.new(name or f"case-{uid}", namespace or _NAMESPACE, metadata={"uid": uid}), obj))


@dataclass(frozen=True)
class _Listed:
    """The reads of `Live` that actions use, answered from a case."""

    objects: Sequence[Obj]
    kubernetes: str

    def server_version(self) -> str:
        return self.kubernetes

    def serves(self, kind: Kind) -> bool:
        return bool(self.scan(kind))

    def namespaced(self, kind: Kind) -> bool:
        return True

    def get(self, ref: Ref) -> Obj | None:
        return next((obj for obj in self.objects if Ref.of(obj) == ref), None)

    def scan(self, kind: Kind, **filters: Unpack[Filters]) -> list[Obj]:
        terms = [term.strip() for term in filters.get("labels", "").split(",") if term]
        of_kind = (obj for obj in self.objects if Ref.of(obj).kind == kind)
        return [obj for obj in of_kind if all(_has_label(labels_of(obj), term) for term in terms)]

    find_if_readable = scan


def _has_label(labels: dict[str, str], term: str) -> bool:
    """Understands `key`, `!key`, `key=value` and `key!=value`."""
    key, equals, value = term.replace("!", "").partition("=")
    return (labels.get(key) == value if equals else key in labels) != ("!" in term)
