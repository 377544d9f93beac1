"""From a chart to a Proposal."""

from collections.abc import Mapping
from dataclasses import replace

from llmaz_migrate.api.proposer import Proposer, new_run_id
from llmaz_migrate.api.results import Proposal
from llmaz_migrate.catalog.parameters import resolve
from llmaz_migrate.errors import Refused
from llmaz_migrate.kinds.upgrade.procedure import ReleaseProcedure
from llmaz_migrate.kinds.upgrade.request import Request, asked_again
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.run import Value


def propose(proposer: Proposer, request: Request, timings: Mapping[str, Value]) -> Proposal:
    if unfinished := proposer.unfinished:
        if unfinished.plan["name"] == request.plan.name:
            unfinished = asked_again(unfinished, request)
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
