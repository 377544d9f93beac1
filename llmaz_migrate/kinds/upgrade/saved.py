"""The part of a saved plan that only an upgrade has: its chart, its values and its flags."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.kinds.procedure import Setting
from llmaz_migrate.kinds.upgrade import cipher
from llmaz_migrate.kinds.upgrade.request import Request, archive_of, request_for
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj


class _Saved(Frozen):
    chart: str
    version: str
    digest: str
    """Of the chart's files."""
    name: str
    release: ReleaseMark | None
    to_namespace: str | None
    allow_restarts: bool
    sealed: str
    """The values and Helm's flags, encrypted."""
    adopt: bool = False
    namespace: str | None = None
    pause_owner: bool = False
    apply_objects: bool = False
    git_file: str = ""
    plans: str = ""
    """A digest of the release plans for a chart that bundles no operator."""


class _Private(Frozen):
    chart: Chart
    outside: str
    """A digest of what the chart takes from files that are not saved."""


def of(survey: UpgradeSurvey) -> Obj:
    request, chart, release = survey.request, survey.request.chart, survey.release
    if not release and (chart.values or chart.flags or chart.shown != chart.reference):
        raise BadInput(
            "Values and Helm's flags are saved under a key made of Helm's record, and this release has none.",
            "Leave out --out.",
        )
    private = _Private(chart=chart, outside=outside(survey)).model_dump_json()
    return _Saved(
        chart=chart.shown,
        version=chart.version,
        digest=request.archive.digest,
        name=survey.name,
        release=release,
        to_namespace=request.to_namespace,
        allow_restarts=request.allow_restarts,
        adopt=request.adopt,
        pause_owner=request.pause_owner,
        apply_objects=request.apply_objects,
        git_file=request.git_file,
        namespace=request.namespace,
        plans=_plans(request),
        sealed=cipher.sealed(survey.live, release, private) if release else "",
    ).model_dump(mode="json")


def reopened(stored: Obj, live: Live, setting: Setting, again: str) -> tuple[Request, str]:
    """The request, and the release's name."""
    try:
        saved = _Saved.model_validate(stored)
    except ValidationError:
        raise BadInput("The saved plan was edited, or a later llmaz-migrate wrote it.", again) from None
    private = _Private(chart=Chart(reference=saved.chart, version=saved.version), outside="")
    if release := saved.release:
        if not (text := cipher.opened(live, release, saved.sealed)):
            raise Refused(
                f"The saved plan is stale: the release {release.name} has changed since revision {release.revision}.",
                f"See whether it has been applied already: llmaz-migrate status\n{again}",
            )
        private = _Private.model_validate_json(text)
    archive = archive_of(setting, private.chart)
    if archive.digest != saved.digest:
        raise Refused(f"The saved plan is stale: the chart {saved.chart} has changed.", again)
    request = request_for(private.chart, archive, saved.to_namespace, saved.allow_restarts)
    if saved.plans != _plans(request):
        raise Refused("The saved plan was made with other release plans.", f"Give the same --plans again.\n{again}")
    namespace, as_saved = release.namespace if release else saved.namespace, (private.outside, again)
    choices = saved.model_dump(include={"adopt", "pause_owner", "apply_objects", "git_file"})
    return replace(request, namespace=namespace, as_saved=as_saved, **choices), saved.name


def require_same(survey: UpgradeSurvey) -> None:
    digest, again = survey.request.as_saved
    if digest and outside(survey) != digest:
        raise Refused("The saved plan is stale: the post-renderer or a file of --set-file gives another result.", again)


def outside(survey: UpgradeSurvey) -> str:
    """Of what a post-renderer gives, Secrets are left out, and all else that a chart makes up anew each time."""
    given, digest = survey.request.chart.flags, hashlib.sha256()
    for path in flags.files_set(given):
        digest.update(Path(path).read_bytes())
    if flags.post_renderer(given):
        both = ([each.obj for each in one.documents if each.obj["kind"] != kinds.SECRET.name] for one in survey.twice())
        digest.update(json.dumps(_steady(*both), default=str).encode())
    return digest.hexdigest()


def _plans(request: Request) -> str:
    plans = [plan for plan in request.plans if plan.number <= request.plan.number and not plan.operator]
    said = "".join(plan.model_dump_json(exclude_defaults=True) for plan in plans)
    return said and hashlib.sha256(said.encode()).hexdigest()


def _steady(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _steady(inner, other.get(key)) for key, inner in one.items()}
    if isinstance(one, list) and isinstance(other, list):
        return list(map(_steady, one, other))
    return one if one == other else None
