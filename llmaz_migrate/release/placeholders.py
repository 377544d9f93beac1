"""Fields that a chart leaves empty for an operator to fill, such as its certificate. Helm would empty them again."""

from collections.abc import Iterator
from copy import deepcopy

from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, client_configs
from llmaz_migrate.release.manifest import Manifest

_BUNDLE = "caBundle"
EMPTY = (None, "", "Cg==", "\n")  # Cg== is a line break in base64


class Placeholder(Frozen):
    ref: Ref
    keys: tuple[str, ...] = ()
    """The keys of a Secret. For any other object, the field is `caBundle`."""

    def without(self, obj: Obj) -> Obj:
        if self.keys:
            blank = dict.fromkeys(self.keys)
            return dict(merged(obj, {field: blank for field in ("data", "stringData") if obj.get(field)}))
        obj = deepcopy(obj)
        for config in client_configs(obj):
            if config.get(_BUNDLE) in EMPTY:
                config.pop(_BUNDLE, None)
        return obj


def find(old: Manifest, new: Manifest) -> Iterator[Placeholder]:
    """Both charts must leave the field empty. If only the new one does, it is emptied on purpose."""
    for ref in filter(old.same, new.of_kind(kinds.SECRET, *WEBHOOK_CONFIG_KINDS)):
        before, after = _fields(old.obj(ref) or {}), _fields(new.obj(ref) or {})
        blank = [key for key in {**before, **after} if before.get(key) in EMPTY and after.get(key) in EMPTY]
        if blank and (found := old.cluster.get(ref)) and any(_fields(found).get(key) not in EMPTY for key in blank):
            yield Placeholder(ref=ref, keys=tuple(blank) if ref.kind == kinds.SECRET else ())


def _fields(obj: Obj) -> Obj:
    if obj["kind"] == kinds.SECRET.name:
        return {**(obj.get("data") or {}), **(obj.get("stringData") or {})}
    return next(({_BUNDLE: config[_BUNDLE]} for config in client_configs(obj) if _BUNDLE in config), {})
