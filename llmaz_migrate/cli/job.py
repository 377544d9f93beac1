"""job."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from llmaz_migrate import __version__
from llmaz_migrate.cli.options import Choices, Common, PlanName, spread

if TYPE_CHECKING:
    from llmaz_migrate.cli.session import Session
    from llmaz_migrate.job.manifest import Manifest

_LOCAL_IMAGE = f"llmaz-migrate:{__version__}"


@spread
def job(
    choices: Choices,
    common: Common,
    name: PlanName = None,
    image: Annotated[
        str, Option("--image", metavar="IMAGE", help="The image that you built from the Dockerfile.")
    ] = _LOCAL_IMAGE,
    argocd: Annotated[bool, Option("--argocd", help="As a PreSync hook of Argo CD.")] = False,
    rbac_only: Annotated[bool, Option("--rbac-only", help="Only namespaces, account and permissions.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="A Job that undoes the latest run.")] = False,
) -> None:
    """Print a Job that runs a plan inside the cluster, with the least rights. Changes nothing.

    \b
    Examples:
      llmaz-migrate job --rbac-only
      llmaz-migrate job --image example.com/llmaz-migrate:1 | kubectl apply -f -
      llmaz-migrate job --image example.com/llmaz-migrate:1 --argocd > move-lws.yaml
    """
    from dataclasses import asdict

    from llmaz_migrate.cli.session import parameters, session
    from llmaz_migrate.job import manifest
    from llmaz_migrate.job.request import Request
    from llmaz_migrate.report import data

    with session(common) as current:
        request = Request(
            name,
            parameters(choices),
            common.state_namespace,
            common.release,
            tuple(common.skip_check or ()),
            image,
            rollback=rollback,
            argocd=argocd,
            rbac_only=rbac_only,
        )
        current.show(
            manifest.of(request.proposal(current.migrator), request),
            lambda made: data.envelope("job", **asdict(made)),
            lambda _, made: _print(made, current, unpublished=image == _LOCAL_IMAGE and not rbac_only),
        )


def _print(made: "Manifest", current: "Session", unpublished: bool) -> None:
    from llmaz_migrate.report import views

    err = current.err
    print(made.yaml(), end="")
    if not made.objects:
        return views.nothing_to_do(err, made.title, current.cluster)
    views.findings(err, made.findings)
    if unpublished:
        err.line(f"No registry has {_LOCAL_IMAGE}. Build the Dockerfile, and name your image with --image.")
    return None
