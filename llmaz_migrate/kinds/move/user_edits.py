"""Users' edits to the objects that a move deletes: each is carried over, or the run stops first."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Literal

from llmaz_migrate.helm import manifest, records
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.record_edits import deployed_record
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Actions, Change, Gate, Verdict, amend, failed
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of, dig
from llmaz_migrate.model.patches import by_key, owned
from llmaz_migrate.model.pods import TEMPLATE_HASH, containers_of, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.companions import AUTOSCALERS
from llmaz_migrate.operators.installation import Member, Side
from llmaz_migrate.text import paths

Path = tuple[str, ...]
Fields = dict[Path, Any]  # None: removed
REPLICAS = ("spec", "replicas")
# Both patterns serve the runbook's jq too. What Argo CD and Flux apply counts as a user's edit.
CONTROLLER_MANAGERS = "^(?!argocd|helm|kustomize).*(controller|operator|manager|injector|keda)"
BOOKKEEPING_KEYS = (
    "^(llmaz-migrate[.]io/|(meta[.]helm[.]sh|(kubectl|deployment)[.]kubernetes[.]io)/"
    "|argocd[.]argoproj[.]io/(tracking-id|instance)|(helm|kustomize)[.]toolkit[.]fluxcd[.]io/name)"
)
_NOT_EDITED = (("secrets",), ("metadata", "finalizers"), ("metadata", "ownerReferences"), ("metadata", "namespace"))

_STASH = f"{marks.PREFIX}/edits"
_EDITS_MANAGER = f"{marks.FIELD_MANAGER}-edits"  # its own field manager, so that a rollback sees them as edits too


def compared(move: Move) -> list[Member]:
    return [each for each in move.source.members if not each.stays]


def is_filled(side: Side, member: Member) -> bool:
    """A Secret whose data comes from a rotator, cert-manager or the cluster."""
    empty = member.ref.kind == kinds.SECRET and not member.body.get("data")
    return empty or member.issued or member.ref == side.certificate


def _is_metadata(path: Path) -> bool:
    return path[:2] in (("metadata", "labels"), ("metadata", "annotations"))


def edit_remedy(move: Move) -> str:
    return (
        f"Make the same edit in {move.target.namespace}, and run this again. "
        "Or continue without it: --skip-check edited-since"
    )


@dataclass(frozen=True)
class UserEdits:
    move: Move
    live: Live

    def of(self, member: Member) -> Fields:
        """The fields that users have changed or removed since the member was copied."""
        if not (found := self.live.get(member.ref)):
            return {}
        before, now = _fields(member.body), _fields(declared(found))
        managed: dict[str, set[Path]] = defaultdict(set)  # what admission or a default has set has no manager
        for entry in dig(found, "metadata", "managedFields", default=[]):
            managed[self._writer(entry)].update(_fields(owned(found, entry.get("fieldsV1") or {".": {}})))
        edits = {path: value for path, value in now.items() if path in managed["user"] and value != before.get(path)}
        if is_filled(self.move.source, member):
            return {path: value for path, value in edits.items() if _is_metadata(path)}
        # A removal has no manager either. Beside a controller's fields it is attributed to that controller.
        theirs = {path[:-1] for path in managed["controller"] if path[1:-1] or path[0] != "spec"}
        gone = (path for path, value in before.items() if value and path not in now and path[:-1] not in theirs)
        edits |= {path: None for path in gone if not self._may_have_removed(member, path)}
        if self.move.is_upgraded or not now.get(REPLICAS):  # the upgrade decides how many pods run, or none does
            edits.pop(REPLICAS, None)
        return edits

    def lacking(self, member: Member) -> Fields:
        """The edits that the other side does not have."""
        edits, there = self.of(member), self._there(member)
        return {path: value for path, value in edits.items() if there.get(path) not in (value, self._moved(value))}

    def carried(self, member: Member) -> Fields:
        """The edits that are safe to repeat on the other side: they restart no pod, and overwrite no edit there."""
        if not (other := self.move.target.counterpart(member.ref)) or other.stays:
            return {}
        there, untouched = self._there(member), _fields(other.body)
        return {
            path: value
            for path, value in self.lacking(member).items()
            if member.ref.kind in AUTOSCALERS
            or path == REPLICAS
            or (_is_metadata(path) and there.get(path) == untouched.get(path))
        }

    def at_risk(self) -> list[str]:
        """Describes the edits that would be lost with the source's objects, without their values."""
        lost = ((each.ref, self.lacking(each).keys() - self.carried(each).keys()) for each in compared(self.move))
        return [f"{ref} ({', '.join(sorted(map(_dotted, paths)))})" for ref, paths in lost if paths]

    def _there(self, member: Member) -> Fields:
        """The fields of the other side's object, live or as it will be created."""
        ref, target = member.ref, self.move.target
        found, other = self.live.get(ref.kind.ref(ref.name, target.namespace)), target.counterpart(ref)
        return _fields(found or (other.body if other else {}))

    def _moved(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._moved, value))
        if isinstance(value, dict):
            return {key: self._moved(inner) for key, inner in value.items()}
        old, new = self.move.source.namespace, self.move.target.namespace
        return re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", new, value) if isinstance(value, str) else value

    def _writer(self, entry: Obj) -> Literal["user", "controller", "run"]:
        manager = entry["manager"]
        if manager in self._own_programs or re.search(CONTROLLER_MANAGERS, manager):
            return "controller"
        if manager == "helm":
            return "run" if self._is_rewritten or not self.move.checks_foreign_revisions else "user"
        noted = dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{marks.LAST_APPLIED}") is not None
        applied = self._is_rewritten and not self.move.snapshot.release and (noted or entry["operation"] == "Apply")
        return "run" if applied or manager == marks.FIELD_MANAGER else "user"

    def _may_have_removed(self, member: Member, path: Path) -> bool:
        """An upgrade's rollback restores only what is declared, and its hand-over sets selectors of its own."""
        release = self.move.snapshot.release
        if not self._is_rewritten:
            return False
        if not release or self.move.is_upgraded:
            return True
        documents = (each for each in self._recorded if each.is_for(member.ref, release.namespace))
        return not any(path in _fields(each.obj) for each in documents)

    @cached_property
    def _recorded(self) -> tuple[manifest.Document, ...]:
        record = deployed_record(self.live, self.move.snapshot.release)
        return manifest.parse(record.manifest if record else "")

    @cached_property
    def _is_rewritten(self) -> bool:
        """Whether an upgrade and its rollback may have updated the copies."""
        move, release = self.move, self.move.snapshot.release
        if move.forward or move.is_upgraded or not release:
            return move.is_upgraded and not move.forward
        revisions = records.history(self.live, release)
        later = (records.read(self.live, each)[1] for each in revisions if each.number > release.revision)
        return any(not each.description.startswith(move.snapshot.hand_over_prefix) for each in later)

    @cached_property
    def _own_programs(self) -> set[str]:
        """client-go names a field manager after the program."""
        containers = list(containers_of(template_of(self.move.source.controller)["spec"]))
        images = (Image.parse(each["image"]).repository for each in containers)
        commands = (each["command"][0] for each in containers if each.get("command"))
        return {each.rpartition("/")[2] for each in (*images, *commands)} - {"kubectl", "helm"}


@dataclass(frozen=True)
class NoEditLost(Gate):
    move: Move

    @property
    def reason(self) -> str:
        return f"no edit would be lost with the objects in {self.move.source.namespace}"

    def check(self, live: Live, waited: float) -> Verdict:
        if edited := UserEdits(self.move, live).at_risk():
            return failed(f"{some(edited, 10)} was edited, so nothing was deleted. {edit_remedy(self.move)}")
        return DONE


def stash_edits(move: Move, live: Live, member: Member) -> Iterator[Change]:
    """Saves edits in an annotation of the Deployment, before the run scales it to 0 or deletes its autoscaler."""
    edits = UserEdits(move, live).of(member) if move.minds_edits else {}
    if member.ref.kind == kinds.DEPLOYMENT:
        edits = {path: value for path, value in edits.items() if path == REPLICAS}
    if edits and (holder := live.get(move.source.deployment)):
        stashed = json.dumps(_stashed_in(holder) | {_stash_key(member): _as_patch(edits)})
        yield from amend(holder, {"metadata": {"annotations": {_STASH: stashed}}}, "save a user's edit for clean-up")


def carry_edits_over(move: Move, live: Live) -> Actions:
    # The target has saved edits of its own if the run has changed direction.
    stashed = _stashed_in(live.get(move.target.deployment))
    if move.minds_edits:
        yield NoEditLost(move)
        stashed |= _stashed_in(live.get(move.source.deployment))
    edits = UserEdits(move, live)
    carried = {_stash_key(each): edits.carried(each) for each in compared(move) if move.minds_edits}
    for member in move.target.members:
        for patch in filter(None, (stashed.get(_stash_key(member)), _as_patch(carried.get(_stash_key(member), {})))):
            found = live.get(member.ref)
            changes = amend(found, patch, f"a user's edit in {move.source.namespace}") if found else ()
            yield from (replace(each, manager=_EDITS_MANAGER) for each in changes)
    if found := live.get(move.target.deployment):
        yield from amend(found, {"metadata": {"annotations": {_STASH: None}}}, "the saved edits are applied")


def _stash_key(member: Member) -> str:
    return f"{member.ref.kind.name}/{member.ref.name}"


def _stashed_in(deployment: Obj | None) -> Obj:
    with suppress(KeyError, ValueError, TypeError):
        return dict(json.loads(annotations_of(deployment or {})[_STASH]))
    return {}


def _as_patch(edits: dict[tuple[str, ...], object]) -> Obj:
    return reduce(lambda patch, path: paths.with_value(patch, path, edits[path]), edits, {})


def _fields(obj: Obj) -> Fields:
    return {path: value for path, value in _leaves(obj, ()) if not _is_bookkeeping(path)}


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif (items := by_key(path[-1], value)) is not None:
        for key, item in items.items():
            yield from _leaves(item, (*path, f"[{key}]"))
    elif value is not None:
        yield path, value


def _is_bookkeeping(path: Path) -> bool:
    of_a_tool = path[-1] == TEMPLATE_HASH or re.search(BOOKKEEPING_KEYS, path[-1])
    return bool(of_a_tool) or path[:1] in _NOT_EDITED or path[:2] in _NOT_EDITED


def _dotted(path: Path) -> str:
    return ".".join(path).replace(".[", "[")
