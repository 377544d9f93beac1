"""job."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from llmaz_migrate import __version__
from llmaz_migrate.cli.options import Assignments, Choices, Common, PlanName, spread
from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.options import UpgradeOptions

if TYPE_CHECKING:
    from llmaz_migrate.cli.session import Session
    from llmaz_migrate.job.manifest import Manifest
    from llmaz_migrate.job.request import Request

_LOCAL_IMAGE = f"llmaz-migrate:{__version__}"
Image = Annotated[str, Option("--image", metavar="IMAGE", help="The image that you built from the Dockerfile.")]
RbacOnly = Annotated[bool, Option("--rbac-only", help="Only the namespaces, ServiceAccount and RBAC.")]


@spread
def job(
    choices: Choices,
    common: Common,
    name: PlanName = None,
    image: Image = _LOCAL_IMAGE,
    argocd: Annotated[bool, Option("--argocd", help="As a PreSync hook of Argo CD.")] = False,
    rbac_only: RbacOnly = False,
    rollback: Annotated[bool, Option("--rollback", help="A Job that undoes the latest run.")] = False,
) -> None:
    """Print a Job that runs a plan inside the cluster.

    Its RBAC rules grant only what the plan needs. This command changes nothing.

    \b
    Examples:
      llmaz-migrate job --rbac-only
      llmaz-migrate job --image example.com/llmaz-migrate:1 | kubectl apply -f -
      llmaz-migrate job --image example.com/llmaz-migrate:1 --argocd > move-lws.yaml
    """

    from llmaz_migrate.cli.session import parameters, session
    from llmaz_migrate.job.request import Request

    with session(common) as current:
        skipped = tuple(common.skip_check or ())
        request = Request(name, parameters(choices), common.state_namespace, common.release, skipped, image, rbac_only)
        _show(current, replace(request, rollback=rollback, argocd=argocd))


@partial(spread, without=["git_file"])  # a Job has no checkout to edit
def job_upgrade(
    common: Common,
    chart: Annotated[str, Argument(metavar="[RELEASE] CHART", help="In a public registry, or a file.")],
    options: UpgradeOptions,
    helm_flags: Annotated[
        list[str] | None, Argument(metavar="[HELM_FLAGS]", help="Such as --reset-values. Give values with -f.")
    ] = None,
    version: Annotated[str | None, Option(metavar="V", help="The chart's version. Default: the latest.")] = None,
    values: Annotated[list[str] | None, Option("--values", "-f", metavar="FILE", help="Repeatable.")] = None,
    image: Image = _LOCAL_IMAGE,
    rbac_only: RbacOnly = False,
    timings: Assignments = None,
) -> None:
    """Print a Job that runs `upgrade` inside the cluster.

    Its RBAC rules grant only what the upgrade needs.

    \b
    Examples:
      llmaz-migrate job upgrade oci://registry.k8s.io/lws/charts/lws --version 0.10.0 --image example.com/migrate:1
    """
    from llmaz_migrate.catalog.parameters import assignments
    from llmaz_migrate.cli.helm_arguments import for_job
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.job.request import Request, UpgradeRequest

    with session(common) as current:
        if common.plans:
            raise BadInput("A Job does not take --plans.", "Leave it out, or run `llmaz-migrate upgrade` yourself.")
        passed_on, notices = for_job(helm_flags or ())
        for notice in notices:
            current.err.line(notice)
        asked = UpgradeRequest(chart, version, tuple(values or ()), options, passed_on)
        skipped, given = tuple(common.skip_check or ()), assignments(timings or [])
        request = Request(None, {**given}, common.state_namespace, common.release, skipped, image, rbac_only)
        _show(current, replace(request, upgrade=asked))


def _show(current: "Session", request: "Request") -> None:
    from llmaz_migrate.job import manifest
    from llmaz_migrate.report import data

    proposal = request.proposal(current.unchecked_migrator if request.upgrade else current.migrator)
    if request.upgrade and proposal.work:  # again with the release pinned, since a search needs more permissions
        chart = getattr(proposal.work.snapshot, "chart")  # noqa: B009
        current.common = replace(current.common, release=chart.release)
        options = replace(request.upgrade.options, namespace=chart.namespace)
        request = replace(request, upgrade=replace(request.upgrade, options=options))
        proposal = request.proposal(current.migrator_for(next(iter(current.common.contexts or ()), None)))
    unpublished = request.image == _LOCAL_IMAGE and not request.rbac_only
    current.show(
        manifest.of(proposal, request),
        lambda printed: data.envelope("job", **asdict(printed)),
        lambda _, printed: _print(printed, current, unpublished),
    )


def _print(printed: "Manifest", current: "Session", unpublished: bool) -> None:
    from llmaz_migrate.report import views

    err = current.err
    print(printed.yaml(), end="")
    if not printed.objects:
        return views.nothing_to_do(err, printed.title, current.cluster)
    views.findings(err, printed.findings)
    if unpublished:
        err.line(f"No registry has {_LOCAL_IMAGE}. Build the Dockerfile, and name your image with --image.")
    return None
