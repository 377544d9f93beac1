"""What a user asks of `upgrade`."""

import hashlib
import json
import os
from dataclasses import dataclass, field

from llmaz_migrate.catalog.release import ReleasePlan
from llmaz_migrate.helm import flags
from llmaz_migrate.helm.archive import Archive
from llmaz_migrate.model.upgrade import Chart


@dataclass(frozen=True)
class Request:
    plan: ReleasePlan
    plans: list[ReleasePlan] = field(repr=False)
    chart: Chart = field(repr=False)  # with the user's values files, as they were written
    archive: Archive
    under: tuple[str, ...]  # where the product's values lie; empty unless the chart is a wrapper
    to_namespace: str | None
    allow_restarts: bool

    @property
    def digest(self) -> str:
        """Of all that decides the result. Where the chart and the post-renderer come from does not."""
        decisive = [self.chart.version, self.chart.values, flags.setting(self.chart.flags), self.to_namespace]
        if command := flags.post_renderer(self.chart.flags):
            decisive.append((os.path.basename(command[0]), *command[1:]))
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()
