"""What a user asks of `upgrade`."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, plain, post_renderer
from llmaz_migrate.helm.chart import Archive, Chart, fetched
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, plan_for_chart
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.model.run import Run
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.text import paths, reader
from llmaz_migrate.values import reuse
from llmaz_migrate.values.rewrite import rewritten


@dataclass(frozen=True)
class Request:
    plan: ReleasePlan
    plans: list[ReleasePlan] = field(repr=False)
    chart: Chart = field(repr=False)  # with the user's values files, as they were written
    archive: Archive
    options: UpgradeOptions
    under: paths.Path = ()  # where the product's values are, if the chart has it as a subchart
    as_saved: tuple[str, str] | None = None  # of a saved plan: a digest of what it took from files, and the remedy

    @staticmethod
    def of(helm: Helm, chart: Chart, options: UpgradeOptions) -> "Request":
        """Fetches the chart, and reads no cluster."""
        if not plain.is_plain(chart.reference):
            helm.major()
            post_renderer.require_present(helm, chart)
        archive = fetched(helm, chart)
        about, content = archive.chart.metadata, _content(archive, chart) if chart.as_helm else ""
        chart = chart.model_copy(update={"version": archive.version, "content": content})
        plans = ChartPlans.of(about).plans
        return Request(plan_for_chart(about, plans), plans, chart, archive, options)

    @property
    def product(self) -> str:
        return self.plan.release.product

    @property
    def needs_revision(self) -> bool:
        """Whether it writes a revision even if the chart and the values stay the same."""
        return self.chart.as_helm or flags.changes_record(self.chart.flags)

    @property
    def digest(self) -> str:
        """A digest of all that decides the result. The location of the chart and of the post-renderer does not."""
        decisive = [self.chart.version, self.chart.values, flags.setting(self.chart.flags), self.options.to_namespace]
        if command := flags.post_renderer(self.chart.flags):
            decisive.append((os.path.basename(command[0]), *command[1:]))
        if flags.resets(self.chart.flags):  # the other two change no result
            decisive.append("--reset-values")
        if self.chart.as_helm:  # a pipeline's local chart changes with no new version
            decisive += [self.chart.content, "--skip-crds" * flags.is_on(self.chart.flags, "--skip-crds")]
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()

    def resuming(self, snapshot: UpgradeSnapshot, run: Run, release: str | None, remedy: str) -> UpgradeSnapshot:
        """The snapshot with this request's chart location, credentials and options. Refuses a different upgrade."""
        name, namespace = snapshot.chart.release, snapshot.chart.namespace
        unfinished = f"Run {run.id} ({run.title}) is unfinished"
        if not Selection(release, self.options.namespace).has((name, namespace)):
            raise Refused(f"{unfinished}, and it is for the release {name} in {namespace}.", remedy)
        if snapshot.request_digest != self.digest:
            raise Refused(f"{unfinished}, and it began with other values or another chart version.", remedy)
        # The run's own --set flags stay: they have the values' new names.
        given = (*(one for one in self.chart.flags if not flags.setting([one])), *flags.setting(snapshot.chart.flags))
        place = {"reference": self.chart.reference, "directory": self.chart.directory}
        options = replace(
            snapshot.options,
            allow_restarts=snapshot.options.allow_restarts or self.options.allow_restarts,
            ignore_conditions=snapshot.options.ignore_conditions or self.options.ignore_conditions,
            pause_owner=snapshot.options.pause_owner or self.options.pause_owner,
        )
        chart = snapshot.chart.model_copy(update={"flags": given, **place})
        return snapshot.model_copy(update={"chart": chart, "options": options})


def requested(
    helm: Helm,
    reference: str,
    version: str | None,
    options: UpgradeOptions,
    values_files: Sequence[str | os.PathLike[str]] = (),
    helm_flags: Sequence[str] = (),
    as_helm: bool = False,
) -> Request:
    """A request, validated as far as possible without a cluster."""
    given, is_local = flags.validated(helm_flags), os.path.exists(reference)
    chart = Chart(
        reference=os.path.abspath(reference) if is_local else reference,
        version=version or "",
        flags=given,
        values=tuple(rewritten(reader.read_text(path), [], str(path)).text for path in values_files),
        directory=os.getcwd() if flags.post_renderer(given) else "",
    )
    if plain.is_plain(chart.reference) and (chart.values or flags.without_render_flags(given) != given):
        raise BadInput(f"{chart.shown} is not a chart, so it takes no values.", "Make the change in the manifests.")
    if plain.is_plain(chart.reference) and (as_helm or flags.is_on(given, "--install")):
        raise BadInput(f"{chart.shown} is not a chart, so Helm cannot install it.", "Name a chart.")
    if as_helm:
        given = (*helm_defaults(), *given, *reuse.implied_flags(chart))
        # Helm ignores --version for a local chart, and helmfile relies on that.
        return Request.of(helm, chart.model_copy(update={"flags": given, "as_helm": True}), options)
    request = Request.of(helm, chart, options)
    if is_local and version and version.removeprefix("v") != request.archive.version.removeprefix("v"):
        raise BadInput(f"{chart.shown} is the chart {request.archive.version}, not {version}.", "Leave out --version.")
    return request


def helm_defaults() -> tuple[flags.Flag, ...]:
    """Helm's default for --history-max. The notes are hidden, since llmaz-helm prints them as Helm does."""
    limit = os.environ.get("HELM_MAX_HISTORY", "")
    return ("--history-max", limit if limit.isdecimal() else "10"), ("--hide-notes",)


def _content(archive: Archive, chart: Chart) -> str:
    whole = hashlib.sha256(archive.digest.encode())
    for path in flags.files_set(chart.flags):
        with suppress(OSError):  # Helm reports it
            whole.update(Path(path).read_bytes())
    return whole.hexdigest()
