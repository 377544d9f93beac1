"""The Python API, which the command line itself uses. docs/python-api.md has an example."""

from llmaz_migrate.api.migrator import Migrator
from llmaz_migrate.api.results import Outcome, Proposal, Report, RunSummary, Seen, Status
from llmaz_migrate.api.saved import SavedPlan, load
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.engine.dry_run import Trial
from llmaz_migrate.errors import BadInput, MigrateError, Refused
from llmaz_migrate.kinds.procedure import Health
from llmaz_migrate.model.diff import Diff
from llmaz_migrate.model.events import Event
from llmaz_migrate.model.findings import ChecksFailed, Finding

__all__ = [
    "BadInput",
    "ChecksFailed",
    "Diff",
    "Event",
    "Finding",
    "Health",
    "MigrateError",
    "Migrator",
    "Outcome",
    "Plan",
    "Proposal",
    "Refused",
    "Report",
    "RunSummary",
    "SavedPlan",
    "Seen",
    "Status",
    "Trial",
    "load",
]
