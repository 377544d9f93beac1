"""Every check of a new upgrade, in the order of its findings. A new check is a function and a line here."""

from collections.abc import Callable

from llmaz_migrate.kinds.upgrade.checks import applied, chart, crds, losses, owner, plans, workloads
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model.findings import Findings

CHECKS: tuple[Callable[[Survey], Findings], ...] = (
    chart.values,
    owner.paused,
    applied.check,
    owner.renders_the_same,
    chart.no_pending_revision,
    plans.check,
    chart.same_chart,
    crds.dropped,
    chart.known_kinds,
    crds.check,
    chart.hooks,
    losses.settings,
    losses.deletions,
    losses.passwords,
    losses.claim_templates,
    workloads.claims,
    workloads.hand_overs,
    workloads.restarts,
    workloads.guard,
)
