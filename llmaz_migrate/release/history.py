"""The revisions that one run adds to a release, and the state of the release that follows from them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import filterfalse

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import RUN_LABEL, Record, ReleaseRef, Revision
from llmaz_migrate.helm.revisions import ROLLBACK, UPGRADE
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Change, Gate, Verdict, amend, create, delete, failed
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.release import baseline
from llmaz_migrate.release.manifest import Manifest, identity

_TEMPORARY = "Scaffold"  # begins the description of a temporary revision


class ReleaseState(StrEnum):
    """Which version a release's objects have."""

    PREVIOUS = "previous"  # the run has not installed anything, or has written the record since its rollback
    INTERRUPTED = "interrupted"  # an upgrade or a rollback failed or was killed, so they may be of either
    UPGRADED = "upgraded"
    ROLLED_BACK = "rolled back"

    @property
    def is_previous(self) -> bool:
        return self in (ReleaseState.PREVIOUS, ReleaseState.ROLLED_BACK)

    @property
    def is_installed_by_run(self) -> bool:
        return self in (ReleaseState.UPGRADED, ReleaseState.ROLLED_BACK)

    def is_target(self, forward: bool) -> bool:
        return self == ReleaseState.UPGRADED if forward else self.is_previous


@dataclass(frozen=True)
class RunHistory:
    live: Live
    release: ReleaseRef
    run_id: str

    @property
    def state(self) -> ReleaseState:
        own = self._own()
        if not (by_helm := [(revision, kind) for revision, kind in own if kind]):
            return ReleaseState.PREVIOUS
        revision, kind = by_helm[-1]
        if revision.status == "deployed" and revision == own[-1][0]:
            return ReleaseState.UPGRADED if kind == UPGRADE else ReleaseState.ROLLED_BACK
        is_undone = kind == ROLLBACK and revision.status in ("deployed", "superseded")
        return ReleaseState.PREVIOUS if is_undone else ReleaseState.INTERRUPTED

    @property
    def is_server_side(self) -> bool:
        return bool((base := self.current()) and records.read(self.live, base)[1].server_side)

    def manifest(self, revision: Revision | None) -> Manifest:
        return Manifest(self.live, tuple(self._documents(filter(None, [revision]))), self.release.namespace)

    def previous(self) -> Revision:
        """The revision that was deployed just before Helm first ran."""
        history = self._history()
        by_helm = next((revision for revision, kind in self._own() if kind), None)
        if history and (
            revision := records.deployed_as_of(history, by_helm.number - 1 if by_helm else history[-1].number)
        ):
            return revision
        raise StepFailed(
            f"The history of the release {self.release.name} no longer has the revision from before the upgrade.",
            "Without it there is no way back. Finish the upgrade: llmaz-migrate apply",
        )

    def current(self) -> Revision | None:
        return records.current_revision(self._history())

    def foreign(self) -> list[Revision]:
        """Those that somebody else has written since the run began."""
        of = self.release
        return revisions.foreign_revisions(self.live, of, self.run_id)

    def other_chart(self) -> Revision | None:
        """The revision that a rollback would end on, if its chart is not the one that the run found."""
        history = self._history()
        found = records.deployed_as_of(history, self.release.revision)
        if not found or not (left := records.current_revision(history) if self.state.is_previous else self.previous()):
            return None
        return left if self._chart(left) != self._chart(found) else None

    def claim(self) -> Iterator[Change]:
        """Sign what our Helm wrote. It is dead by now, so what it left pending has failed."""
        for revision in self._history():
            if revision.begun_by != self.run_id:
                continue
            holder, record = records.read(self.live, revision)
            if (kind := self._kind(revision)) == _TEMPORARY:
                yield delete(holder, "only Helm's run needed it")
                continue
            status = "failed" if revision.pending else revision.status
            chart = record.chart_metadata.get("version")
            said = record.description if revision.status == "failed" else f"{kind} to the chart {chart}"
            signed = Record(merged(record.release, {"info": {"status": status, "description": self._signed(said)}}))
            patch = {"metadata": {"labels": {"status": status, RUN_LABEL: None}}, "data": {"release": signed}}
            yield from amend(holder, patch, f"Helm revision {revision.number} is {status}, and is this run's")
        if self._own():  # Helm may have died between its last two writes
            yield from revisions.supersede(self.live, self.release)

    def to_roll_back(self, wanted: list[Document], spared: Collection[Ref]) -> list[Document]:
        """What `helm rollback` is to compare `wanted` with. It fails on an object that exists but is not in there.

        So this is all that any attempt may have left, but for the objects `spared` and new ones that hold data, which
        Helm would delete. A `keep` annotation is no guard for these: anybody's plain `helm upgrade` takes it off.
        """
        namespace = self.release.namespace
        left = baseline.left_by_unfinished(self.live, self.release, wanted)
        brought = self._documents(revision for revision, kind in self._own() if kind == UPGRADE)
        staying = {identity(each.ref(namespace)) for each in wanted if each.obj}

        def is_left_alone(document: Document) -> bool:
            ref = document.ref(namespace)
            is_new = identity(ref) not in staying
            return ref.kind.name in (kinds.HOLD_DATA if is_new else kinds.VOLUMES)

        every = [*wanted, *filterfalse(is_left_alone, (*left, *brought))]
        doomed = (each for each in every if each.obj and not any(each.is_for(ref, namespace) for ref in spared))
        return baseline.combined(self.live, doomed, namespace)

    def temporary_for_rollback(self, wanted: list[Document], compared: list[Document]) -> tuple[int, list[Change]]:
        """Two records for `helm rollback`, which takes no post-renderer, and the number to give it.

        The first is the earlier record with the manifest `wanted`. Helm compares that with the newest record.
        """
        earlier, number = self.previous(), self._history()[-1].number + 1
        return number, [
            self._temporary(earlier, {"manifest": manifest.render(wanted)}, number, "superseded"),
            self._temporary(earlier, self._only(earlier, compared), number + 1, "superseded"),
        ]

    def temporary_for_upgrade(self, compared: list[Document]) -> Iterator[Change]:
        """`helm upgrade` compares with the deployed record, so a temporary one is deployed where that is not enough."""
        if (base := self.current()) and compared != list(self._documents([base])):
            yield self._temporary(base, self._only(base, compared), self._history()[-1].number + 1, "deployed")

    def cut_off_rollbacks(self) -> list[Revision]:
        """Those that no whole run of Helm has followed."""
        base = self.current()
        return [each for each, kind in self._own() if kind == ROLLBACK and base and each.number > base.number]

    def last_upgrade(self) -> Revision | None:
        return next((revision for revision, kind in reversed(self._own()) if kind == UPGRADE), None)

    def installed_by_run(self) -> Revision | None:
        return self._own()[-1][0] if self.state.is_installed_by_run else None

    def _history(self) -> list[Revision]:
        return records.history(self.live, self.release)

    def _own(self) -> list[tuple[Revision, str]]:
        """Oldest first, each with the Helm command that wrote it, or "" for a move's."""
        later = (revision for revision in self._history() if revision.number > self.release.revision)
        kinds = ((revision, self._kind(revision)) for revision in later)
        return [(revision, kind) for revision, kind in kinds if kind is not None and kind != _TEMPORARY]

    def _kind(self, revision: Revision) -> str | None:
        description = records.read(self.live, revision)[1].description
        known = next((word for word in (UPGRADE, ROLLBACK, _TEMPORARY) if description.startswith(word)), "")
        if revision.begun_by == self.run_id:
            return known or UPGRADE
        return known if revisions.signature(self.run_id) in description else None

    def _chart(self, revision: Revision) -> Obj:
        return records.read(self.live, revision)[1].chart_metadata

    def _documents(self, of: Iterable[Revision]) -> Iterator[Document]:
        texts = (records.read(self.live, revision)[1].manifest for revision in of)
        return (document for text in texts for document in manifest.parse(text) if document.obj)

    def _only(self, like: Revision, documents: list[Document]) -> Obj:
        """A record's fields. The chart's files make room."""
        return {"manifest": manifest.render(documents), "chart": {"metadata": self._chart(like)}}

    def _temporary(self, like: Revision, fields: Obj, number: int, status: str) -> Change:
        holder, record = records.read(self.live, like)
        holder = merged(holder, {"metadata": {"labels": {RUN_LABEL: self.run_id}}})
        description = self._signed(f"{_TEMPORARY} for Helm's next run")
        body = revisions.stored(self.live, holder, record.release | fields, number, status, description)
        return create(body, "a temporary record for Helm's next run")

    def _signed(self, description: str) -> str:
        return f"{description} ({revisions.signature(self.run_id)})"


@dataclass(frozen=True)
class HelmRan(Gate):
    release: ReleaseRef
    run_id: str
    forward: bool

    @property
    def reason(self) -> str:
        return f"Helm's new revision of the release {self.release.name} is deployed"

    def check(self, live: Live, waited: float) -> Verdict:
        if not RunHistory(live, self.release, self.run_id).state.is_target(self.forward):
            return failed("Helm reported success, but this cluster has no such revision. Has the kubeconfig changed?")
        return DONE
