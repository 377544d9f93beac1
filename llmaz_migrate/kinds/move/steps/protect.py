"""protect: Helm must never delete the CRDs, or the old namespace with all that is in it."""

from llmaz_migrate.helm.keep import keep
from llmaz_migrate.kinds.move.snapshot import Move
from llmaz_migrate.model.actions import Actions
from llmaz_migrate.model.live import Live


def protect(move: Move, live: Live) -> Actions:
    return keep(live, move.snapshot.protected)
