"""upgrade."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llmaz_migrate.cli.options import ApplyObjects, Common, DryRun, PauseOwner, Until, Yes, spread


@spread
def upgrade(
    common: Common,
    chart: Annotated[
        str,
        Argument(
            metavar="[RELEASE] CHART", help="As for `helm upgrade`; or a file of manifests, or a kustomize folder."
        ),
    ],
    helm_flags: Annotated[list[str] | None, Argument(metavar="[HELM_FLAGS]", help="Passed on to Helm.")] = None,
    version: Annotated[str | None, Option(metavar="V", help="The chart's version. Default: the latest.")] = None,
    values: Annotated[
        list[Path] | None, Option("--values", "-f", metavar="FILE", help="A file of values. Repeatable.")
    ] = None,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NS", help="The release's namespace. Found if left out.")
    ] = None,
    to_namespace: Annotated[str | None, Option(metavar="NS", help="Where lws goes, if the chart has a choice.")] = None,
    allow_restarts: Annotated[
        bool, Option("--allow-restarts", help="Let workloads restart: lifts the restart guard.")
    ] = False,
    adopt: Annotated[bool, Option("--adopt", help="Take in the chart's objects that exist and have no owner.")] = False,
    pause_owner: PauseOwner = False,
    apply_objects: ApplyObjects = False,
    git_file: Annotated[
        Path | None, Option(metavar="FILE", help="Your copy of the HelmRelease or Application, to make the change in.")
    ] = None,
    diff: Annotated[
        bool, Option("--diff", help="Show the change in images, values and manifests. Goes on only with --yes.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Only save the upgrade, for `apply FILE`.")] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    until: Until = None,
    timings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a timing, or else a Helm value. Repeatable.")
    ] = None,
) -> None:
    """Upgrade a Helm release, with all that its new version asks.

    It runs your own Helm, and takes Helm's flags before or after a `--`. After it, --timeout is Helm's. Run it again
    to resume.

    The release's earlier values stay, unless you give --reset-values. If -f leaves one of them out, choose between
    that and --reuse-values.

    \b
    Examples:
      llmaz-migrate upgrade oci://registry.k8s.io/lws/charts/lws --version 0.10.0 --dry-run
      llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.9 --diff --out upgrade.json
      llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.9 -f values.yaml --to-namespace ai
      llmaz-migrate upgrade manifests.yaml -n lws-system
      llmaz-migrate upgrade llmaz ./llmaz-0.0.10.tgz -n llmaz-system --allow-restarts --set open-webui.enabled=false
    """
    from llmaz_migrate.catalog.parameters import assignments
    from llmaz_migrate.cli.helm_arguments import without_secrets
    from llmaz_migrate.cli.session import session
    from llmaz_migrate.model.redaction import without_credentials

    only_shows = bool(out or (diff and not (yes or dry_run)))
    with session(common, markdown=dry_run or only_shows) as current:
        proposal = current.unchecked_migrator.plan_upgrade(
            chart,
            version=version,
            values_files=values or (),
            helm_flags=helm_flags or (),
            to_namespace=to_namespace,
            allow_restarts=allow_restarts,
            timings=assignments(timings or []),
            namespace=namespace,
            adopt=adopt,
            pause_owner=pause_owner,
            apply_objects=apply_objects,
            git_file=git_file,
        )
        if diff and proposal.has_work:
            current.diff = current.unchecked_migrator.diff(proposal)
        own = {"--version": version, "--namespace": namespace, "--to-namespace": to_namespace, "--git-file": git_file}
        switches = {"--allow-restarts": allow_restarts, "--adopt": adopt}
        switches |= {"--pause-owner": pause_owner, "--apply-objects": apply_objects}
        current.command = [
            "upgrade",
            without_credentials(chart),
            *(f"{flag}={value}" for flag, value in own.items() if value),
            *(f"--values={path}" for path in values or ()),
            *(f"--set={each}" for each in timings or ()),
            *(flag for flag, given in switches.items() if given),
            *(["--", *without_secrets(helm_flags)] if helm_flags else []),
        ]
        if only_shows:
            return current.preview(proposal, out)
        return current.carry_out(proposal, yes=yes, dry_run=dry_run, until=until)
