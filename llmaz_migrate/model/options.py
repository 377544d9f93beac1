"""The options of `upgrade`. One value carries them from the command line to a saved plan, a Job and the journal."""

from dataclasses import asdict, dataclass, field
from typing import Any


def _option(default: bool | None, help_text: str, metavar: str | None = None, short: str = "") -> Any:
    return field(default=default, metadata={"help": help_text, "metavar": metavar, "short": short})


def flag_for(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class UpgradeOptions:
    """Each field is a flag of `upgrade` and of `job upgrade`, and a keyword of `Migrator.plan_upgrade`."""

    namespace: str | None = _option(None, "The release's namespace. Found if left out.", "NS", "-n")
    to_namespace: str | None = _option(None, "Where a bundled operator goes, if the chart has a choice.", "NS")
    allow_restarts: bool = _option(False, "Let workloads restart: run without the restart guard.")
    ignore_conditions: bool = _option(False, "Do not watch whether custom resources become unhealthy.")
    adopt: bool = _option(False, "Adopt the chart's objects that exist and have no owner.")
    pause_owner: bool = _option(False, "Suspend the release's Flux or Argo CD owner, and leave it suspended.")
    apply_objects: bool = _option(False, "With no Helm release: apply the chart's objects too.")
    git_file: str | None = _option(None, "Your copy of the HelmRelease or Application, to be edited.", "FILE")

    @property
    def flags(self) -> list[str]:
        given = {flag_for(name): value for name, value in asdict(self).items() if value}
        return [flag if value is True else f"{flag}={value}" for flag, value in given.items()]
