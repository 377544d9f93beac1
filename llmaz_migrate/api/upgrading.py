"""From a chart to a Proposal."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from llmaz_migrate.api.proposing import Proposer, new_run_id
from llmaz_migrate.api.results import Proposal
from llmaz_migrate.catalog.parameters import Parameter, read_given, resolve
from llmaz_migrate.catalog.release import known_version, release_plans
from llmaz_migrate.discovery.installed import corrected, move_plan_of
from llmaz_migrate.discovery.request import Request
from llmaz_migrate.discovery.versions import parse_version
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, post_renderer
from llmaz_migrate.helm.archive import Archive, fetched
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.run import Run, Value
from llmaz_migrate.model.upgrade import Chart, ReleaseSnapshot
from llmaz_migrate.procedures.base import Setting
from llmaz_migrate.procedures.release import ReleaseProcedure
from llmaz_migrate.text import reading
from llmaz_migrate.values.rewriting import rewritten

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
    return rewritten(reading.read_text(path), [], str(path)).text


def propose(proposer: Proposer, request: Request, timings: Mapping[str, Value]) -> Proposal:
    if unfinished := proposer.unfinished:
        if unfinished.plan["name"] == request.plan.name:
            unfinished = _asked_again(unfinished, request)
        return proposer.resumed(unfinished, request.plan, timings)
    parameters = resolve(request.plan.all_parameters, timings)
    setting = replace(proposer.setting, run_id=new_run_id(), parameters=parameters)
    return proposer.new(ReleaseProcedure(request.plan, setting, request))


def diff(proposal: Proposal) -> Diff:
    if not (work := proposal.work):
        return Diff((), (), ())
    if not (
        work.is_new and isinstance(work.procedure, ReleaseProcedure) and isinstance(work.snapshot, ReleaseSnapshot)
    ):
        raise Refused(f"Only an upgrade that has not begun has a diff: {proposal.outline.title}", "Leave out --diff.")
    return work.procedure.diff(work.snapshot, work.reading)


def _asked_again(run: Run, request: Request) -> Run:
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
