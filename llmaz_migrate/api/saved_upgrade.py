"""The part of a saved plan that only an upgrade has: its chart, its values and its flags."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from llmaz_migrate.api import upgrade
from llmaz_migrate.api.proposer import Proposer
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.api.saved import SavedUpgrade
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.kinds.upgrade import cipher
from llmaz_migrate.kinds.upgrade.procedure import ReleaseProcedure
from llmaz_migrate.kinds.upgrade.request import archive_of, request_for
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.run import Value


class _Private(Frozen):
    chart: Chart
    outside: str
    """A digest of what the chart takes from files that are not saved."""


def of(work: Work) -> SavedUpgrade:
    survey = _survey(work)
    request, chart, release = survey.request, survey.request.chart, survey.release
    if not release and (chart.values or chart.flags or chart.shown != chart.reference):
        raise BadInput(
            "Values and Helm's flags are saved under a key made of Helm's record, and this release has none.",
            "Leave out --out.",
        )
    private = _Private(chart=chart, outside=_outside(survey)).model_dump_json()
    return SavedUpgrade(
        chart=chart.shown,
        version=chart.version,
        digest=request.archive.digest,
        name=survey.name,
        release=release,
        to_namespace=request.to_namespace,
        allow_restarts=request.allow_restarts,
        sealed=cipher.sealed(work.reading, release, private) if release else "",
    )


def propose(proposer: Proposer, saved: SavedUpgrade, timings: Mapping[str, Value], again: str) -> Proposal:
    private = _Private(chart=Chart(reference=saved.chart, version=saved.version), outside="")
    if release := saved.release:
        if not (text := cipher.opened(Reading(proposer.clusters), release, saved.sealed)):
            raise Refused(
                f"The saved plan is stale: the release {release.name} has changed since revision {release.revision}.",
                f"See whether it has been applied already: llmaz-migrate status\n{again}",
            )
        private = _Private.model_validate_json(text)
    archive = archive_of(proposer.setting, private.chart)
    if archive.digest != saved.digest:
        raise Refused(f"The saved plan is stale: the chart {saved.chart} has changed.", again)
    request = request_for(private.chart, archive, saved.to_namespace, saved.allow_restarts)
    proposer = replace(proposer, setting=replace(proposer.setting, release=proposer.setting.release or saved.name))
    proposal = upgrade.propose(proposer, request, timings)
    surveyed = proposal.work and release and _survey(proposal.work)
    if surveyed and _outside(surveyed) != private.outside:
        raise Refused("The saved plan is stale: the post-renderer or a file of --set-file gives another result.", again)
    return proposal


def _survey(work: Work) -> UpgradeSurvey:
    assert isinstance(work.procedure, ReleaseProcedure)
    return work.procedure.survey(work.reading)


def _outside(survey: UpgradeSurvey) -> str:
    """Secrets are left out of what a post-renderer gives, since many charts make up new ones each time."""
    given, digest = survey.request.chart.flags, hashlib.sha256()
    for path in flags.files_set(given):
        digest.update(Path(path).read_bytes())
    if flags.post_renderer(given):
        objects = [each.obj for each in survey.rendering.documents if each.obj["kind"] != kinds.SECRET.name]
        digest.update(json.dumps(objects, default=str).encode())
    return digest.hexdigest()
