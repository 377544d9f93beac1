"""upgrade."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from llmaz_migrate.cli.options import Common, DryRun, Until, Yes, spread
from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.options import UpgradeOptions


@spread
def upgrade(
    common: Common,
    chart: Annotated[
        str,
        Argument(
            metavar="[RELEASE] CHART",
            help="As for `helm upgrade`; or a file of manifests, or a kustomize folder; or only RELEASE.",
        ),
    ],
    options: UpgradeOptions,
    helm_flags: Annotated[list[str] | None, Argument(metavar="[HELM_FLAGS]", help="Passed on to Helm.")] = None,
    version: Annotated[str | None, Option(metavar="V", help="The chart's version. Default: the latest.")] = None,
    values: Annotated[
        list[Path] | None, Option("--values", "-f", metavar="FILE", help="A values file. Repeatable.")
    ] = None,
    diff: Annotated[
        bool, Option("--diff", help="Show the change in images, values and manifests. Upgrades only with --yes.")
    ] = False,
    check: Annotated[
        bool, Option("--check", help="Only give a verdict: exit 0, 4 if somebody must act or read, 3 if refused.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Only save the upgrade, for `apply FILE`.")] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    until: Until = None,
    timings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a timing, or else a Helm value. Repeatable.")
    ] = None,
) -> None:
    """Upgrade a Helm release, with all the steps that it requires.

    It runs your own Helm, and takes Helm's flags before or after a `--`. After it, --timeout is Helm's. Run it again
    to resume. With only RELEASE, it finds the chart, and takes each version that upstream says to pass through.

    The release's values are kept, unless you give --reset-values. If -f leaves one of them out, choose between
    that and --reuse-values.

    \b
    Examples:
      llmaz-migrate upgrade cert-manager
      llmaz-migrate upgrade oci://registry.k8s.io/lws/charts/lws --version 0.10.0 --dry-run
      llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.9 --diff --out upgrade.json
      llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.9 -f values.yaml --to-namespace ai
      llmaz-migrate upgrade lws ./charts/lws -n lws-system --check -o markdown
      llmaz-migrate upgrade manifests.yaml -n lws-system
      llmaz-migrate upgrade llmaz ./llmaz-0.0.10.tgz -n llmaz-system --allow-restarts --set open-webui.enabled=false
    """
    from llmaz_migrate.catalog.parameters import assignments
    from llmaz_migrate.cli.helm_arguments import without_secrets
    from llmaz_migrate.cli.route import RouteSession, names_release, rereadable
    from llmaz_migrate.cli.session import Session, session
    from llmaz_migrate.model.redaction import without_credentials
    from llmaz_migrate.model.subject import Selection

    only_shows = bool(out or (diff and not (yes or dry_run)))

    def to_chart(
        current: Session, chart: str, version: str | None, helm_flags: list[str] | None, files: Sequence[str | Path]
    ) -> None:
        if check and out:
            raise BadInput("--check saves no plan.", "Leave out --check or --out.")
        proposal = current.unchecked_migrator.plan_upgrade(
            chart,
            version=version,
            values_files=files,
            helm_flags=helm_flags or (),
            timings=assignments(timings or []),
            **asdict(options),
        )
        if diff and proposal.has_work:
            current.diff = current.unchecked_migrator.diff(proposal)
        if check:
            current.show_check(proposal)
        current.command = [
            "upgrade",
            without_credentials(chart),
            *([f"--version={version}"] if version else []),
            *options.flags,
            *(f"--values={path}" for path in values or ()),
            *(f"--set={each}" for each in timings or ()),
            *(["--", *without_secrets(helm_flags)] if helm_flags else []),
        ]
        if only_shows:
            return current.preview(proposal, out)
        return current.carry_out(proposal, yes=yes, dry_run=dry_run, until=until)

    by_route = names_release(chart, common, helm_flags or ())
    previews = dry_run or only_shows or check
    with session(common, markdown=previews, check=check, of=RouteSession if by_route else Session) as current:
        if isinstance(current, RouteSession):
            release = Selection(chart, options.namespace)
            with rereadable(list(map(str, values or ()))) as files:
                run = partial(to_chart, files=files)
                return current.take(release, version, helm_flags or [], run, only_first=previews or bool(until))
        return to_chart(current, chart, version, helm_flags, values or ())
