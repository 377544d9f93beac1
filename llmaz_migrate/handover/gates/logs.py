"""The end of a failing pod's log. A rollback deletes the pod, and the cause with it."""

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.pods import container_statuses, has_started
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.secret_texts import found_in, without
from llmaz_migrate.operators.members import read_by

_LINES, _CHARACTERS = 5, 600
_READ = 50  # a stack trace may follow the cause
_SIGNS = ("panic", "fatal", "error")


def quoted(live: Live, pod: Obj) -> str:
    """The log tail of its first started, unready container. Empty if that cannot be read or safely shown."""
    started = filter(has_started, container_statuses(pod))
    failing = (each for each in started if not each.get("ready") and dig(each, "state", "terminated", "exitCode") != 0)
    if not ((status := next(failing, None)) and (log := live.log(Ref.of(pod), status["name"], _READ))):
        return ""
    refs = {kind.ref(name, Ref.of(pod).namespace) for kind, name in read_by(pod["spec"]) if kind == kinds.SECRET}
    try:
        secrets = found_in(filter(None, map(live.get, refs)), [pod["spec"]])
    except MigrateError:
        return ""
    lines = [line.strip() for line in redacted(without(log, secrets)).splitlines() if line.strip()]
    causes = [line for line in lines[:-_LINES] if any(sign in line.lower() for sign in _SIGNS)]
    shown = (line[:_CHARACTERS] for line in (*causes[-1:], *lines[-_LINES:]))
    text = "".join(filter(str.isprintable, " | ".join(shown)))
    return f"the log of {status['name']} ends: {text}" if text else ""
