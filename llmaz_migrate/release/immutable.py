"""Objects of which the chart changes an immutable field."""

from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared, remade
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.words import some

# None of these kinds holds data. For any other, the API server's refusal stands.
_FIELDS: dict[str, tuple[str, ...]] = {
    "Deployment": ("spec.selector",),
    "DaemonSet": ("spec.selector",),
    "StatefulSet": ("spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"),
    "Job": ("spec.template", "spec.completionMode"),
    "RoleBinding": ("roleRef",),
    "ClusterRoleBinding": ("roleRef",),
}
_DEFAULTS: dict[str, object] = {"spec.podManagementPolicy": "OrderedReady", "spec.completionMode": "NonIndexed"}
KINDS = tuple(_FIELDS)
KEEP_PODS = (kinds.STATEFUL_SET, kinds.DAEMON_SET)


class Recreated(Frozen):
    before: Obj
    after: Obj
    fields: tuple[str, ...]

    @property
    def ref(self) -> Ref:
        return Ref.of(self.after)

    def __str__(self) -> str:
        return f"{self.ref} is deleted and made anew, since {some(self.fields)} cannot change"

    def is_as_before(self, found: Obj) -> bool:
        now, before = remade(declared(found)), remade(self.before)
        return not changed(now, before, now)


def changed(found: Obj, wanted: Obj, recorded: Obj | None = None) -> list[str]:
    """The immutable fields that differ. `recorded` tells what `wanted` takes away from what the server defaulted."""
    built_in = Ref.of(wanted).kind.group in ("apps", "batch", kinds.ROLE.group)
    names = _FIELDS.get(wanted["kind"], ()) if built_in else ()
    return [name for name in names if _differs(name, found, wanted) or (recorded and _differs(name, wanted, recorded))]


def _differs(name: str, found: Obj, wanted: Obj) -> bool:
    now, then = (dig(each, *name.split("."), default=_DEFAULTS.get(name)) for each in (found, wanted))
    if name == "spec.selector":
        return not (says_no_more(then, now) and says_no_more(now, then))
    if name == "spec.volumeClaimTemplates":
        now, then = ([merged(claim, {"status": None}) for claim in each or []] for each in (now, then))
    return not says_no_more(then, now)
