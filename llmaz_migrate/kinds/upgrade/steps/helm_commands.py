"""Running `helm upgrade` and `helm rollback`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from llmaz_migrate.errors import StepFailed
from llmaz_migrate.helm import flags, post_renderer, templates
from llmaz_migrate.helm.chart import Archive, Chart
from llmaz_migrate.helm.program import Helm, HelmFailed, workdir
from llmaz_migrate.helm.records import RUN_LABEL, Record, ReleaseRef
from llmaz_migrate.model.actions import Task
from llmaz_migrate.release.adjustments import Adjustments, Pause

_KEEP_HISTORY = "--history-max=0"  # a rollback needs the previous revision


@dataclass(frozen=True)
class HelmUpgrade(Task):
    helm: Helm
    archive: Archive
    chart: Chart = field(repr=False)
    adjustments: Adjustments
    run_id: str
    pause: Pause | None = None

    @property
    def why(self) -> str:
        return f"helm upgrade to the chart {self.chart.version}"

    def run(self, pulse: Callable[[], None]) -> None:
        try:
            self._upgrade(pulse)
        except HelmFailed as failure:
            raise StepFailed(f"helm upgrade failed: {failure}") from None

    def dry_run(self) -> Record:
        """The release record that Helm would write. Raises HelmFailed."""
        return Record(json.loads(self._upgrade(lambda: None, "--dry-run=server", "--output=json")))

    def _upgrade(self, pulse: Callable[[], None], *more: str) -> str:
        with workdir() as work:
            folder = self.pause.begin(work.folder) if self.pause else ""
            ours = self.adjustments.model_copy(update={"overlay": self.chart.overlay, "pause_in": folder})
            is_needed = ours != Adjustments(release_namespace=ours.release_namespace)  # it has to start Python
            editing, variables = post_renderer.installed(self.helm, work, self.chart, ours if is_needed else None)
            editing += _apply_method(self.helm, self.chart)
            own = ["--reset-values", _KEEP_HISTORY, f"--labels={RUN_LABEL}={self.run_id}", *editing, *more]
            words = templates.arguments(work, self.archive, self.chart, "upgrade")
            return self.helm.run(work, "upgrade", *own, *words, pulse=pulse, **variables)


@dataclass(frozen=True)
class HelmRollback(Task):
    helm: Helm
    release: ReleaseRef
    revision: int
    chart: Chart = field(repr=False)
    server_side: bool

    @property
    def why(self) -> str:
        return "helm rollback to the previous chart and values"

    def run(self, pulse: Callable[[], None]) -> None:
        release = self.release
        words = [_KEEP_HISTORY, f"--namespace={release.namespace}", "--", release.name, str(self.revision)]
        given, asked = rollback_flags(self.chart), flags.server_side(self.chart.rollback_flags or ())
        server_side = self.server_side if asked is None else asked
        # As Helm 3 does. A rollback that failed on another manager's field could never be finished.
        forced = ["--force-conflicts"] * (server_side and self.helm.major() > 3)
        method = _apply_method(self.helm, self.chart) or forced
        with workdir() as work:
            try:
                self.helm.run(work, "rollback", *given, *method, *words, pulse=pulse)
            except HelmFailed as failure:
                raise StepFailed(f"helm rollback failed: {failure}") from None


def rollback_flags(chart: Chart) -> list[str]:
    if chart.rollback_flags is None:
        return flags.for_command(chart.flags, "rollback")
    return flags.for_requested_rollback(chart.rollback_flags)


def _apply_method(helm: Helm, chart: Chart) -> list[str]:
    """With server-side apply, Helm 4 would conflict with the fields of Flux's helm-controller, and remove none."""
    return ["--server-side=false"] if chart.overlay and helm.major() > 3 else []
