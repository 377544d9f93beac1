"""No user's edit is lost with the deleted side: it is carried over, or the run stops first."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce

from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.kinds.move.user_edits import REPLICAS, UserEdits, compared, edit_remedy
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import DONE, Actions, Change, Gate, Verdict, amend, failed
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, annotations_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.installation import Member
from llmaz_migrate.text import paths

_STASH = f"{marks.PREFIX}/edits"
_EDITS_MANAGER = f"{marks.FIELD_MANAGER}-edits"  # its own field manager, so that a rollback sees them as edits too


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


def stash(move: Move, live: Live, member: Member) -> Iterator[Change]:
    """Saves edits in an annotation of the Deployment, before the run scales it to 0 or deletes its autoscaler."""
    edits = UserEdits(move, live).of(member) if move.minds_edits else {}
    if member.ref.kind == kinds.DEPLOYMENT:
        edits = {path: value for path, value in edits.items() if path == REPLICAS}
    if edits and (holder := live.get(move.source.deployment)):
        stashed = json.dumps(_stashed_in(holder) | {_key(member): _patch(edits)})
        yield from amend(holder, {"metadata": {"annotations": {_STASH: stashed}}}, "save a user's edit for clean-up")


def carry_over(move: Move, live: Live) -> Actions:
    # The target has saved edits of its own if the run has changed direction.
    stashed = _stashed_in(live.get(move.target.deployment))
    if move.minds_edits:
        yield NoEditLost(move)
        stashed |= _stashed_in(live.get(move.source.deployment))
    edits = UserEdits(move, live)
    carried = {_key(each): edits.carried(each) for each in compared(move) if move.minds_edits}
    for member in move.target.members:
        for patch in filter(None, (stashed.get(_key(member)), _patch(carried.get(_key(member), {})))):
            found = live.get(member.ref)
            changes = amend(found, patch, f"a user's edit in {move.source.namespace}") if found else ()
            yield from (replace(each, manager=_EDITS_MANAGER) for each in changes)
    if found := live.get(move.target.deployment):
        yield from amend(found, {"metadata": {"annotations": {_STASH: None}}}, "the saved edits are applied")


def _key(member: Member) -> str:
    return f"{member.ref.kind.name}/{member.ref.name}"


def _stashed_in(deployment: Obj | None) -> Obj:
    with suppress(KeyError, ValueError, TypeError):
        return dict(json.loads(annotations_of(deployment or {})[_STASH]))
    return {}


def _patch(edits: dict[tuple[str, ...], object]) -> Obj:
    return reduce(lambda patch, path: paths.with_value(patch, path, edits[path]), edits, {})
