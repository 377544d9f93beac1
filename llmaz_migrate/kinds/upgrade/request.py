"""What a user asks of `upgrade`."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from llmaz_migrate.catalog.parameters import Parameter, read_given
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, post_renderer
from llmaz_migrate.helm.archive import Archive, fetched
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds.procedure import Setting
from llmaz_migrate.kinds.upgrade.installed import corrected, move_plan_of
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, known_version, release_plans
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.kinds.upgrade.values.rewrite import rewritten
from llmaz_migrate.model.run import Run
from llmaz_migrate.operators.versions import parse_version
from llmaz_migrate.text import reader


@dataclass(frozen=True)
class Request:
    plan: ReleasePlan
    plans: list[ReleasePlan] = field(repr=False)
    chart: Chart = field(repr=False)  # with the user's values files, as they were written
    archive: Archive
    under: tuple[str, ...]  # where the product's values lie; empty unless the chart is a wrapper
    to_namespace: str | None
    allow_restarts: bool

    @property
    def digest(self) -> str:
        """Of all that decides the result. Where the chart and the post-renderer come from does not."""
        decisive = [self.chart.version, self.chart.values, flags.setting(self.chart.flags), self.to_namespace]
        if command := flags.post_renderer(self.chart.flags):
            decisive.append((os.path.basename(command[0]), *command[1:]))
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()


_TO_NAMESPACE = {"--to-namespace": Parameter(type="namespace", description="where the operator goes")}


def requested(
    setting: Setting,
    reference: str,
    version: str | None,
    values_files: Sequence[str | os.PathLike[str]],
    helm_flags: Sequence[str],
    to_namespace: str | None,
    allow_restarts: bool,
) -> Request:
    """Checked as far as it can be without a cluster."""
    if to_namespace is not None:
        read_given(_TO_NAMESPACE, {"--to-namespace": to_namespace})
    given = flags.vetted(helm_flags)
    chart = Chart(
        reference=os.path.abspath(reference) if os.path.exists(reference) else reference,
        version=version or "",
        flags=given,
        values=tuple(map(_values_text, values_files)),
        directory=os.getcwd() if flags.post_renderer(given) else "",
    )
    archive = archive_of(setting, chart)
    if os.path.exists(reference) and version and version != archive.version:
        raise BadInput(f"{chart.shown} is the chart {archive.version}, not {version}.", "Leave out --version.")
    return request_for(chart, archive, to_namespace, allow_restarts)


def archive_of(setting: Setting, chart: Chart) -> Archive:
    helm = Helm(setting.kubeconfig, setting.context)
    helm.major()
    post_renderer.require_present(helm, chart)
    return fetched(helm, chart)


def request_for(chart: Chart, archive: Archive, to_namespace: str | None, allow_restarts: bool) -> Request:
    plans = release_plans()
    product = plans[-1].release.product
    if not (found := archive.chart.find(product)):
        raise BadInput(
            f"{chart.shown} is the chart {archive.chart.metadata.get('name')!r}, and has no subchart {product}.",
            f"Name a chart of {product}. For a wrapper's folder, run `helm dependency build` first.",
        )
    under, about = found[0], found[1].metadata
    operator = move_plan_of(plans[-1]).operator.name
    subcharts = [each for each in about.get("dependencies") or [] if each.get("name") == operator]
    stated = str(about.get("appVersion") or "")
    target = corrected(parse_version(stated), [parse_version(str(each.get("version"))) for each in subcharts], plans)
    number = known_version(target or stated, plans)
    if not (plan := next((plan for plan in plans if plan.number == number), None)):
        raise BadInput(f"{chart.shown} holds {product} v{number}, to which no plan leads.", "Name a later chart.")
    chart = chart.model_copy(update={"version": archive.version})
    return Request(plan, plans, chart, archive, under, to_namespace, allow_restarts)


def _values_text(path: str | os.PathLike[str]) -> str:
    return rewritten(reader.read_text(path), [], str(path)).text


def asked_again(run: Run, request: Request) -> Run:
    """On another machine, the chart may be in another place and need other credentials."""
    snapshot = snapshot_of(run, ReleaseSnapshot)
    if snapshot.asked != request.digest:
        raise Refused(
            f"Run {run.id} ({run.title}) is unfinished, and it began with other values or another chart version.",
            "Finish it as it began with `llmaz-migrate apply`, or undo it with `llmaz-migrate rollback`.",
        )
    # The run's own --set flags stay: they have the values' new names.
    given = (*(flag for flag in request.chart.flags if not flags.setting([flag])), *flags.setting(snapshot.chart.flags))
    place = {"reference": request.chart.reference, "directory": request.chart.directory}
    chart = snapshot.chart.model_copy(update={"flags": given, **place})
    again = {"chart": chart, "allow_restarts": snapshot.allow_restarts or request.allow_restarts}
    return run.model_copy(update={"snapshot": snapshot.model_copy(update=again).model_dump(mode="json")})
