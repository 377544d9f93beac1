"""`rollback RELEASE [REVISION]`: the run to undo, or else the upgrade that leads to that revision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, records, revisions
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.records import Revision
from llmaz_migrate.kinds.bundle.snapshot import BundleSnapshot
from llmaz_migrate.kinds.procedure import RunOptions
from llmaz_migrate.kinds.upgrade.request import Request, helm_defaults
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import labels_of
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.words import some
from llmaz_migrate.release.history import RunHistory
from llmaz_migrate.text.plain import dump

__all__ = ["Request", "Rollback", "upgrade_in"]

Runs = Sequence[tuple[Run, Frozen]]  # of one release, oldest first, each with its snapshot
_HELMS_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")


def upgrade_in(snapshot: Frozen) -> UpgradeSnapshot | None:
    """None for a run that `upgrade` did not start."""
    if isinstance(snapshot, BundleSnapshot):
        return snapshot.upgrade
    return snapshot if isinstance(snapshot, UpgradeSnapshot) else None


@dataclass(frozen=True)
class Rollback:
    live: Live
    run_options: RunOptions
    number: int | None  # None: the revision before the last upgrade
    flags: tuple[flags.Flag, ...]
    options: UpgradeOptions

    def is_done_by(self, run: Run, snapshot: Frozen) -> bool:
        """In `upgrade || rollback`, a failed upgrade has rolled itself back. Going further would undo a good one."""
        failed = run.state == "rolled back" and any(each.failure for each in run.observations)
        history = self._history_of(run, snapshot)
        return bool(failed and not self.number and history and self._is_last(history))

    def undoing(self, runs: Runs) -> Run | None:
        """The run whose rollback leads to the revision, with this command's flags in its snapshot."""
        # With no revision, a second rollback undoes the first, as in Helm.
        in_effect = [each for each in runs if each[0].state != "rolled back" or not self.number]
        if not in_effect:
            return None
        run, snapshot = in_effect[-1]
        upgrade, history = upgrade_in(snapshot), self._history_of(run, snapshot)
        if not (upgrade and history):  # a move or a repair
            is_signed = revisions.signature(run.id) in records.read(self.live, self._revisions[-1])[1].description
            return run if not self.number and (not run.finished or (is_signed and run.state == "applied")) else None
        if run.state == "rolled back" or self._resumed(in_effect):
            return None
        if run.finished and not (history.by_helm() and self._is_last(history)):
            return None
        found = records.deployed_as_of(self._revisions, history.release.revision)
        if not found or self.number not in (None, found.number, history.previous().number):
            return None
        chart = upgrade.chart.model_copy(update={"rollback_flags": (*helm_defaults(), *self.flags)})
        upgrade = upgrade.model_copy(update={"chart": chart})
        is_bundle = isinstance(snapshot, BundleSnapshot)
        return run.with_snapshot(snapshot.model_copy(update={"upgrade": upgrade}) if is_bundle else upgrade)

    def request(self, runs: Runs) -> Request:
        """The upgrade to the revision's manifest."""
        target = self._resumed(runs) or self._target()
        holder, record = records.read(self.live, target)
        own = ["--reset-values", f"--description=Rollback to {target.number}"]
        own += ["--install"] * (self._revisions[-1].status == "uninstalled")
        # As in Helm, the new revision gets the labels and the apply method of its source.
        latest, current = records.read(self.live, self._revisions[-1])
        labels = dict.fromkeys(labels_of(latest), "null") | labels_of(holder)
        own += (f"--labels={key}={text}" for key, text in labels.items() if _is_users(key))
        helm = Helm(self.run_options.kubeconfig, self.run_options.context)
        if record.server_side != current.server_side and helm.major() > 3:
            own.append(f"--server-side={str(record.server_side).lower()}")
        chart = Chart(
            reference=f"revision {target.number}",
            version="",
            flags=(*helm_defaults(), *flags.validated(own), *(each for each in self.flags if each[1:] != ("auto",))),
            values=(dump(record.release.get("config") or {}),),
            as_helm=True,
            recorded=target.ref,
        )
        return Request.of(helm, chart, self.options)

    @cached_property
    def _revisions(self) -> list[Revision]:
        name, namespace = self.run_options.release, self.options.namespace
        if not (name and namespace):
            raise BadInput("A rollback to a revision needs the release and its namespace.", "Give both.")
        if not (found := records.find_history(self.live, name, namespace)):
            raise Refused(f"There is no Helm release named {name} in {namespace}.", "Check the context and -n.")
        return found

    def _target(self) -> Revision:
        """Helm's default is the number before the last. Ours skips gaps, and revisions that were never deployed."""
        found = self._revisions
        if self.number:
            target = next((each for each in found if each.number == self.number), None)
        else:
            target = next((each for each in reversed(found[:-1]) if each.status in ("deployed", "superseded")), None)
        if not target:
            which = f"revision {self.number}" if self.number else "previous revision"
            raise Refused(
                f"The release {self.run_options.release} has no {which}.",
                f"Its revisions are: {some((each.number for each in found), 20)}.",
            )
        return target

    def _resumed(self, runs: Runs) -> Revision | None:
        """The target of an unfinished run that the same command began."""
        for run, snapshot in runs[-1:]:
            if run.state == "applying" and (upgrade := upgrade_in(snapshot)):
                targets = (each for each in self._revisions if each.ref == upgrade.chart.recorded)
                return next((each for each in targets if self.number in (None, each.number)), None)
        return None

    def _history_of(self, run: Run, snapshot: Frozen) -> RunHistory | None:
        upgrade = upgrade_in(snapshot)
        return RunHistory(self.live, upgrade.release, run.id) if upgrade and upgrade.release else None

    def _is_last(self, history: RunHistory) -> bool:
        """Whether nobody has changed the release since the run. A release that was reinstalled has lower numbers."""
        latest = self._revisions[-1]
        return latest.number >= history.release.revision and latest.status != "uninstalled" and not history.foreign()


def _is_users(label: str) -> bool:
    return label not in _HELMS_LABELS and not label.startswith("llmaz-migrate-")
