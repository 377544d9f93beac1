"""Objects of which the chart changes an immutable field."""

from llmaz_migrate.model import workloads
from llmaz_migrate.model.bodies import declared, recreatable
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, name_of
from llmaz_migrate.model.patches import is_subset, merged
from llmaz_migrate.model.rbac import BINDING_KINDS
from llmaz_migrate.model.words import some

# None of these kinds holds data. Any other kind is not recreated, so the API server rejects the change.
FIELDS: dict[Kind, tuple[str, ...]] = {
    **{kind: row.immutable for kind, row in workloads.KINDS.items() if row.immutable},
    **dict.fromkeys(BINDING_KINDS, ("roleRef",)),
}
_DEFAULTS: dict[str, object] = {"spec.podManagementPolicy": "OrderedReady", "spec.completionMode": "NonIndexed"}
CLAIM_SIZE = ("spec", "resources", "requests", "storage")
KEEP_PODS = tuple(kind for kind, row in workloads.KINDS.items() if row.keeps_pods)


class Recreated(Frozen):
    before: Obj
    after: Obj
    fields: tuple[str, ...]

    @property
    def ref(self) -> Ref:
        return Ref.of(self.after)

    def __str__(self) -> str:
        return f"{self.ref} is deleted and recreated, since {some(self.fields)} is immutable"

    @property
    def claim_sizes(self) -> list[dict[str, str | None]]:
        """Before and after: the size of each volume claim template, by name."""
        both = (dig(side, "spec", "volumeClaimTemplates", default=[]) for side in (self.before, self.after))
        return [{name_of(each): dig(each, *CLAIM_SIZE) for each in templates} for templates in both]

    def is_as_before(self, found: Obj) -> bool:
        now, before = recreatable(declared(found)), recreatable(self.before)
        return not changed(now, before, now)


def changed(found: Obj, wanted: Obj, recorded: Obj | None = None) -> list[str]:
    """The immutable fields that differ. `recorded` tells a field that `wanted` removes from a server default."""
    names = FIELDS.get(Ref.of(wanted).kind, ())
    return [name for name in names if _differs(name, found, wanted) or (recorded and _differs(name, wanted, recorded))]


def _differs(name: str, found: Obj, wanted: Obj) -> bool:
    now, then = (dig(each, *name.split("."), default=_DEFAULTS.get(name)) for each in (found, wanted))
    if name == "spec.selector":
        return not (is_subset(then, now) and is_subset(now, then))
    if name == "spec.volumeClaimTemplates":
        now, then = ([merged(claim, {"status": None}) for claim in each or []] for each in (now, then))
    return not is_subset(then, now)
