"""`demo`: plain Helm and `upgrade` on the same chart, in a sandbox."""

import os
import shlex
import subprocess
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from llmaz_migrate.cli.options import Common
from llmaz_migrate.errors import MigrateError

if TYPE_CHECKING:
    from llmaz_migrate.cli.session import Session
    from llmaz_migrate.sandbox.sandbox import Sandbox


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Keep the sandbox cluster running afterwards.")] = False,
) -> None:
    """Compare plain Helm with `upgrade`, in a local sandbox.

    It starts a real API server with a model of lws, and upgrades the same chart both ways. Needs no cluster.

    \b
    Examples:
      llmaz-migrate demo
      llmaz-migrate demo --keep
    """
    from llmaz_migrate.cli.session import session

    with session(Common()) as current:
        _demonstrate(current, keep)


def _demonstrate(current: "Session", keep: bool) -> None:
    from llmaz_migrate.api import Migrator
    from llmaz_migrate.report import proof
    from llmaz_migrate.sandbox import install, lws
    from llmaz_migrate.sandbox.sandbox import Sandbox

    current.err.line("Starting etcd and Kubernetes on loopback. The first run downloads them from conda-forge.")
    with Sandbox() as sandbox:
        old, new = (f"./{install.write_chart(sandbox.folder, version).name}" for version in ("1.0.0", "2.0.0"))
        migrator, helm = Migrator(str(sandbox.kubeconfig)), ["helm", "upgrade", install.RELEASE, new, "-n", lws.HOME]
        _install(current, sandbox, old)
        plain = migrator.observe("helm upgrade", partial(_run, sandbox, [*helm, "--wait"]), settle=1)
        sandbox.reset()
        _install(current, sandbox, old)
        _run(sandbox, ["llmaz-migrate", "upgrade", new, "--yes"])
        ours = migrator.report()
        proof.comparison(current.out, {"helm upgrade --wait": plain, "llmaz-migrate upgrade": ours})
        if keep:
            current.out.heading("The cluster is still up. To use it:")
            current.out.line(f"export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}", indent=2, wrap=False)
            current.out.line(f"To stop it and remove its files:\n  kill {sandbox.keep()}")
    seen = ours.evidence
    if (seen.refused, seen.two_leaders, seen.restarted) != (0, 0, 0):
        look = "Look at it with `llmaz-migrate report`." if keep else "Run `llmaz-migrate demo --keep` to look at it."
        raise MigrateError(f"The demo failed. {seen.line}", f"Only the sandbox was touched. {look}")


def _install(current: "Session", sandbox: "Sandbox", chart: str) -> None:
    from llmaz_migrate.sandbox import install, lws

    current.err.line()
    current.err.line("Installing version 1.0.0 of a model of lws, and a workload.")
    _run(sandbox, ["helm", "install", install.RELEASE, chart, "-n", lws.HOME, "--create-namespace"], shown=False)
    install.await_serving(sandbox.client)
    install.start_workload(sandbox.client)


def _run(sandbox: "Sandbox", words: list[str], *, shown: bool = True) -> str:
    """Runs the command in the sandbox's folder, as a user would."""
    from llmaz_migrate.sandbox import binaries

    if shown:
        typer.secho(f"\n$ {shlex.join(words)}", bold=True)
    path = f"{binaries.helm().parent}{os.pathsep}{os.environ.get('PATH', '')}"
    own = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    code = subprocess.call(
        words if words[0] == "helm" else [sys.executable, "-m", "llmaz_migrate", *words[1:]],
        cwd=sandbox.folder,
        env=own | {"KUBECONFIG": str(sandbox.kubeconfig), "PATH": path, "no_proxy": "*", "NO_PROXY": "*"},
        stdin=subprocess.DEVNULL,
        stdout=None if shown else subprocess.DEVNULL,
        process_group=sandbox.processes.id,  # so that it is terminated with the sandbox
    )
    if code:
        raise MigrateError(f"The demo failed: `{words[0]} {words[1]}` exited {code}.", "Only the sandbox was touched.")
    return "done"
