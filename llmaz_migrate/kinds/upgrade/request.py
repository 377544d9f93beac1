"""What a user asks of `upgrade`."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace

from llmaz_migrate.catalog.parameters import Parameter, read_given
from llmaz_migrate.engine.journal import snapshot_of
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, plain, post_renderer
from llmaz_migrate.helm.archive import Archive, fetched
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds.procedure import ChartRequest, Setting
from llmaz_migrate.kinds.upgrade.installed import corrected, move_plan_of
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, known_version, plan_for_chart, products, release_plans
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
    namespace: str | None = None  # where the release must be
    adopt: bool = False
    pause_owner: bool = False
    apply_objects: bool = False
    git_file: str = ""
    as_saved: tuple[str, str] = ("", "")  # of a saved plan: a digest of what it took from files, and how to save anew

    @property
    def digest(self) -> str:
        """Of all that decides the result. Where the chart and the post-renderer come from does not."""
        decisive = [self.chart.version, self.chart.values, flags.setting(self.chart.flags), self.to_namespace]
        if command := flags.post_renderer(self.chart.flags):
            decisive.append((os.path.basename(command[0]), *command[1:]))
        if flags.resets(self.chart.flags):  # the other two change no result
            decisive.append("--reset-values")
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()


_FINISH = "Finish it as it began with `llmaz-migrate apply`, or undo it with `llmaz-migrate rollback`."
_NAMESPACES = {
    "--to-namespace": Parameter(type="namespace", description="where the operator goes"),
    "--namespace": Parameter(type="namespace", description="where the release is"),
}


def requested(setting: Setting, asked: ChartRequest) -> Request:
    """Checked as far as it can be without a cluster."""
    reference, version = asked.chart, asked.version
    namespaces = {"--to-namespace": asked.to_namespace, "--namespace": asked.namespace}
    read_given(_NAMESPACES, {flag: value for flag, value in namespaces.items() if value is not None})
    given = flags.vetted(asked.helm_flags)
    chart = Chart(
        reference=os.path.abspath(reference) if os.path.exists(reference) else reference,
        version=version or "",
        flags=given,
        values=tuple(map(_values_text, asked.values_files)),
        directory=os.getcwd() if flags.post_renderer(given) else "",
    )
    if plain.is_plain(chart.reference) and (chart.values or flags.not_editing(given) != given):
        raise BadInput(f"{chart.shown} is no chart, and so takes no values.", "Make the change in the manifests.")
    archive = archive_of(setting, chart)
    if os.path.exists(reference) and version and version.removeprefix("v") != archive.version.removeprefix("v"):
        raise BadInput(f"{chart.shown} is the chart {archive.version}, not {version}.", "Leave out --version.")
    request = request_for(chart, archive, asked.to_namespace, asked.allow_restarts)
    choices = {name: getattr(asked, name) for name in ("namespace", "adopt", "pause_owner", "apply_objects")}
    return replace(request, git_file=asked.git_file or "", **choices)


def archive_of(setting: Setting, chart: Chart) -> Archive:
    helm = Helm(setting.kubeconfig, setting.context)
    if not plain.is_plain(chart.reference):
        helm.major()
        post_renderer.require_present(helm, chart)
    return fetched(helm, chart)


def request_for(chart: Chart, archive: Archive, to_namespace: str | None, allow_restarts: bool) -> Request:
    chart = chart.model_copy(update={"version": archive.version})
    bundles = ((name, archive.chart.find(name)) for name, bundles_one in products().items() if bundles_one)
    product, found = next((each for each in bundles if each[1]), (str(archive.chart.metadata.get("name")), None))
    plans = release_plans(product)
    if not found:
        plan = plan_for_chart(archive.chart.metadata, plans)
        return Request(plan, plans, chart, archive, (), to_namespace, allow_restarts)
    under, about = found[0], found[1].metadata
    operator = move_plan_of(plans[-1]).operator.name
    subcharts = [each for each in about.get("dependencies") or [] if each.get("name") == operator]
    stated = str(about.get("appVersion") or "")
    target = corrected(parse_version(stated), [parse_version(str(each.get("version"))) for each in subcharts], plans)
    number = known_version(target or stated, plans)
    if not (leading := [plan for plan in plans if plan.number == number]):
        raise BadInput(f"{chart.shown} holds {product} v{number}, to which no plan leads.", "Name a later chart.")
    return Request(leading[0], plans, chart, archive, under, to_namespace, allow_restarts)


def _values_text(path: str | os.PathLike[str]) -> str:
    return rewritten(reader.read_text(path), [], str(path)).text


def asked_again(run: Run, request: Request, release: str | None) -> Run:
    """On another machine, the chart may be in another place and need other credentials."""
    snapshot = snapshot_of(run, ReleaseSnapshot)
    name, namespace = snapshot.chart.release, snapshot.chart.namespace
    if release not in (None, name) or request.namespace not in (None, namespace):
        raise Refused(
            f"Run {run.id} ({run.title}) is unfinished, and it is for the release {name} in {namespace}.", _FINISH
        )
    if snapshot.asked != request.digest:
        raise Refused(
            f"Run {run.id} ({run.title}) is unfinished, and it began with other values or another chart version.",
            _FINISH,
        )
    # The run's own --set flags stay: they have the values' new names.
    given = (*(flag for flag in request.chart.flags if not flags.setting([flag])), *flags.setting(snapshot.chart.flags))
    place = {"reference": request.chart.reference, "directory": request.chart.directory}
    chart = snapshot.chart.model_copy(update={"flags": given, **place})
    again = {"chart": chart, "allow_restarts": snapshot.allow_restarts or request.allow_restarts}
    again["pauses_owners"] = snapshot.pauses_owners or request.pause_owner
    return run.model_copy(update={"snapshot": snapshot.model_copy(update=again).model_dump(mode="json")})
