"""From a chart to the procedure that upgrades it, and the queries about releases that need no plan."""

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds.bundle.checks import unmet_requirements
from llmaz_migrate.kinds.bundle.procedure import BundleProcedure
from llmaz_migrate.kinds.bundle.product import versions
from llmaz_migrate.kinds.bundle.survey import recognized
from llmaz_migrate.kinds.procedure import AnyProcedure, RunOptions
from llmaz_migrate.kinds.upgrade import saved
from llmaz_migrate.kinds.upgrade.health import of_selected as health_of_releases
from llmaz_migrate.kinds.upgrade.procedure import ReleaseProcedure
from llmaz_migrate.kinds.upgrade.request import Request, requested
from llmaz_migrate.kinds.upgrade.route import Hop, Router
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj

__all__ = [
    "Hop",
    "Router",
    "health_of_releases",
    "procedure",
    "reopened",
    "requested",
    "unmet_requirements",
    "versions",
    "with_plans",
]


def with_plans(request: Request) -> Request:
    if bundle := recognized(request):
        return bundle
    if request.options.to_namespace:
        raise BadInput(
            f"--to-namespace is for a chart that bundles an operator, and no plan says that {request.product} does.",
            "Leave it out. To move an operator, see the plan move-operator.",
        )
    return request


def procedure(request: Request, run_options: RunOptions) -> AnyProcedure:
    return (BundleProcedure if request.plan.operator else ReleaseProcedure)(request.plan, run_options, request)


def reopened(stored: Obj, live: Live, run_options: RunOptions, again: str) -> AnyProcedure:
    """The procedure for a saved plan. Refuses, with the remedy `again`, if the plan is stale."""
    helm = Helm(run_options.kubeconfig, run_options.context)
    request = saved.reopened(stored, live, lambda chart, options: with_plans(Request.of(helm, chart, options)), again)
    return procedure(request, run_options)
