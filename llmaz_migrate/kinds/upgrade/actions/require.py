"""require: a condition of the cluster. It writes nothing, so there is nothing to undo."""

from typing import Self

from packaging.specifiers import SpecifierSet
from pydantic import model_validator

from llmaz_migrate.catalog.plan import VersionRange
from llmaz_migrate.kinds.upgrade.actions.verb import Objects, Verb
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.model.images import parse_version
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import some


class Require(Verb):
    """Refuses the upgrade unless all that is given holds."""

    kubernetes: VersionRange | None = None
    """The cluster's version, such as `>=1.31`."""
    exists: Objects | None = None
    """At least one such object."""
    absent: Objects | None = None
    """No such object."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.kubernetes or self.exists or self.absent):
            raise ValueError("it needs `kubernetes`, `exists` or `absent`")
        return self

    def findings(self, live: Live, why: str) -> Findings:
        version = parse_version(live.server_version()) if self.kubernetes else None
        if self.kubernetes and not (version and SpecifierSet(self.kubernetes).contains(version)):
            yield error("required", f"The upgrade needs Kubernetes {self.kubernetes}, and this is {version}.", why)
        if self.exists and not any(self.exists.find(live)):
            yield error("required", f"The upgrade needs a {self.exists}, and none is as the plan asks.", why)
        if self.absent and (found := list(map(Ref.of, self.absent.find(live)))):
            yield error("required", f"These must change before the upgrade: {some(found, 50)}.", why)
