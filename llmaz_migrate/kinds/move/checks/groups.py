"""The groups of checks that a plan of the kind `move` can name."""

from functools import partial

from llmaz_migrate.engine import permissions
from llmaz_migrate.kinds.move.checks import certificate, installation, network, record, room, target
from llmaz_migrate.kinds.move.checks.subject import Check, Subject
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model.findings import Findings


def _each(checks: tuple[Check, ...], subject: Subject) -> Findings:
    """A forbidden read is reported, and must not stop the other checks."""
    for check in checks:
        try:
            yield from check(subject)
        except Forbidden as refusal:
            yield permissions.unread(refusal.message)


_CHECKS: dict[str, tuple[Check, ...]] = {
    "version": (installation.version,),
    "installation": (installation.copies, installation.working, installation.autoscalers, installation.budgets),
    "certificate": (certificate.check,),
    "target": (target.names, target.namespaces, target.selectors, network.policies, network.mesh),
    "room": (room.admission, room.nodes),
    "helm": (record.check,),
    "gitops": (lambda subject: installation.owners(subject.move, subject.live),),
}
GROUPS: dict[str, Check] = {name: partial(_each, checks) for name, checks in _CHECKS.items()}
