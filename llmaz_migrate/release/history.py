"""The revisions that one run adds to a release, and the state of the release that follows from them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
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

    @staticmethod
    def after(revisions: Sequence[tuple[str, str]]) -> "ReleaseState":
        """From the Helm operation and the status of each of a run's revisions. One that we wrote has no operation."""
        if not (by_helm := [each for each in revisions if each[0]]):
            return ReleaseState.PREVIOUS
        operation, status = by_helm[-1]
        if status == "deployed" and revisions[-1][0]:
            return ReleaseState.UPGRADED if operation == UPGRADE else ReleaseState.ROLLED_BACK
        is_undone = operation == ROLLBACK and status in ("deployed", "superseded")
        return ReleaseState.PREVIOUS if is_undone else ReleaseState.INTERRUPTED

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
        return ReleaseState.after([(kind, revision.status) for revision, kind in self._own()])

    @property
    def is_server_side(self) -> bool:
        return bool((base := self.current()) and records.read(self.live, base)[1].server_side)

    def manifest(self, revision: Revision | None) -> Manifest:
        return Manifest(self.live, tuple(self._documents(filter(None, [revision]))), self.release.namespace)

    def previous(self) -> Revision:
        """The revision that was deployed just before Helm first ran."""
        history = self.all()
        by_helm = next((revision.number for revision, kind in self._own() if kind), None)
        if history and (revision := records.deployed_as_of(history, by_helm - 1 if by_helm else history[-1].number)):
            return revision
        raise StepFailed(
            f"The history of the release {self.release.name} no longer has the revision from before the upgrade.",
            "Without it, a rollback is not possible. Finish the upgrade: llmaz-migrate apply",
        )

    def current(self) -> Revision | None:
        return records.current_revision(self.all())

    def foreign(self) -> list[Revision]:
        """The revisions that somebody else has written since the run began."""
        of = self.release
        return revisions.foreign_revisions(self.live, of, self.run_id)

    def other_chart(self) -> Revision | None:
        """The revision that a rollback would end on, if its chart is not the one that the run found."""
        history = self.all()
        found = records.deployed_as_of(history, self.release.revision)
        if not found or not (left := records.current_revision(history) if self.state.is_previous else self.previous()):
            return None
        return left if self._chart(left) != self._chart(found) else None

    def sign(self, own_text: str = "") -> Iterator[Change]:
        """Adds the run's ID to its Helm revisions' descriptions. Helm has exited, so a pending one is marked failed."""
        for revision in self.all():
            if revision.begun_by != self.run_id:
                continue
            holder, record = records.read(self.live, revision)
            if (kind := self._kind(revision)) == _TEMPORARY:
                yield delete(holder, "a temporary revision that Helm no longer needs")
                continue
            status = "failed" if revision.pending else revision.status
            chart = record.chart_metadata.get("version")
            said = self._signed(record.description if revision.status == "failed" else f"{kind} to the chart {chart}")
            if own_text and (kind, status) == (UPGRADE, "deployed"):
                said = revisions.described_upgrade(own_text, self.run_id)
            info = {"status": status, "description": said}
            signed = Record(merged(record.release, {"info": info}))
            patch = {"metadata": {"labels": {"status": status, RUN_LABEL: None}}, "data": {"release": signed}}
            yield from amend(holder, patch, f"mark this run's Helm revision {revision.number} as {status}")
        if self._own():  # Helm may have died between its last two writes
            yield from revisions.supersede(self.live, self.release)

    def rollback_baseline(self, wanted: list[Document], spared: Collection[Ref]) -> list[Document]:
        """The manifest that `helm rollback` compares `wanted` with. Helm fails on a live object that is not in it.

        So it has all that any attempt may have left, except the objects `spared` and new ones that hold data, which
        Helm would delete. A `keep` annotation does not protect these: any plain `helm upgrade` removes it.
        """
        namespace = self.release.namespace
        left = baseline.left_by_unfinished(self.live, self.release, wanted)
        upgraded = self._documents(revision for revision, kind in self._own() if kind == UPGRADE)
        staying = {identity(each.ref(namespace)) for each in wanted if each.obj}

        def is_left_alone(document: Document) -> bool:
            ref = document.ref(namespace)
            is_new = identity(ref) not in staying
            return ref.kind.name in (kinds.HOLD_DATA if is_new else kinds.VOLUMES)

        every = [*wanted, *filterfalse(is_left_alone, (*left, *upgraded))]
        included = (each for each in every if each.obj and not any(each.is_for(ref, namespace) for ref in spared))
        return baseline.combined(self.live, included, namespace)

    def temporary_for_rollback(self, wanted: list[Document], compared: list[Document]) -> tuple[int, list[Change]]:
        """Two temporary revisions for `helm rollback`, which takes no post-renderer, and the number to roll back to.

        The first is the previous revision with the manifest `wanted`. Helm compares it with the second, the newest.
        """
        previous, number = self.previous(), self.all()[-1].number + 1
        return number, [
            self._temporary(previous, {"manifest": manifest.render(wanted)}, number, "superseded"),
            self._temporary(previous, self._only(previous, compared), number + 1, "superseded"),
        ]

    def temporary_for_upgrade(self, compared: list[Document]) -> Iterator[Change]:
        """`helm upgrade` compares with the deployed revision, so a temporary one is added if `compared` differs."""
        if (base := self.current()) and compared != list(self._documents([base])):
            yield self._temporary(base, self._only(base, compared), self.all()[-1].number + 1, "deployed")

    def interrupted_rollbacks(self) -> list[Revision]:
        """This run's rollbacks that no completed Helm operation has followed."""
        base = self.current()
        return [each for each, kind in self._own() if kind == ROLLBACK and base and each.number > base.number]

    def last_upgrade(self) -> Revision | None:
        return next((revision for revision, kind in reversed(self._own()) if kind == UPGRADE), None)

    def by_helm(self) -> list[Revision]:
        """This run's upgrades and rollbacks."""
        return [revision for revision, kind in self._own() if kind]

    def installed_by_run(self) -> Revision | None:
        return self._own()[-1][0] if self.state.is_installed_by_run else None

    def all(self) -> list[Revision]:
        return records.history(self.live, self.release)

    def _own(self) -> list[tuple[Revision, str]]:
        """This run's revisions, oldest first, each with the Helm command that wrote it, or "" if a step did."""
        since = (revision for revision in self.all() if revision.number > self.release.revision)
        kinds = ((revision, self._kind(revision)) for revision in since)
        return [(revision, kind) for revision, kind in kinds if kind is not None and kind != _TEMPORARY]

    def _kind(self, revision: Revision) -> str | None:
        description = records.read(self.live, revision)[1].description
        known = revisions.operation(description) or _TEMPORARY * description.startswith(_TEMPORARY)
        if revision.begun_by == self.run_id:
            return known or UPGRADE
        return known if revisions.signature(self.run_id) in description else None

    def _chart(self, revision: Revision) -> Obj:
        return records.read(self.live, revision)[1].chart_metadata

    def _documents(self, of: Iterable[Revision]) -> Iterator[Document]:
        texts = (records.read(self.live, revision)[1].manifest for revision in of)
        return (document for text in texts for document in manifest.parse(text) if document.obj)

    def _only(self, like: Revision, documents: list[Document]) -> Obj:
        """A record's manifest and chart. The chart's files are left out, to stay within the size limit."""
        return {"manifest": manifest.render(documents), "chart": {"metadata": self._chart(like)}}

    def _temporary(self, like: Revision, fields: Obj, number: int, status: str) -> Change:
        holder, record = records.read(self.live, like)
        holder = merged(holder, {"metadata": {"labels": {RUN_LABEL: self.run_id}}})
        description = self._signed(f"{_TEMPORARY} for Helm's next run")
        body = revisions.stored(self.live, holder, record.release | fields, number, status, description)
        return create(body, "a temporary revision for Helm's next run")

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
