"""Fields that a chart leaves empty for an operator to fill, such as its certificate. Helm would empty them again."""

from collections.abc import Iterator
from copy import deepcopy

from llmaz_migrate.kinds.upgrade.fates import Manifest
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.patches import merged
from llmaz_migrate.operators.references import CALLER_KINDS, client_configs

_BUNDLE = "caBundle"
_EMPTY = (None, "", "Cg==", "\n")  # Cg== is a line break in base64


class Filled(Frozen):
    ref: Ref
    keys: tuple[str, ...] = ()
    """Of a Secret. Any other object has its `caBundle` filled."""

    def without(self, obj: Obj) -> Obj:
        if self.keys:
            blank = dict.fromkeys(self.keys)
            return dict(merged(obj, {field: blank for field in ("data", "stringData") if obj.get(field)}))
        obj = deepcopy(obj)
        for config in client_configs(obj):
            if config.get(_BUNDLE) in _EMPTY:
                config.pop(_BUNDLE, None)
        return obj


def find(live: Live, old: Manifest, new: Manifest) -> Iterator[Filled]:
    """One that only the new chart leaves empty is emptied on purpose."""
    for ref in (ref for ref in new.refs if ref.kind in (kinds.SECRET, *CALLER_KINDS) and old.same(ref)):
        before, after = _fields(old.obj(old.same(ref)) or {}), _fields(new.obj(ref) or {})
        blank = [key for key in {**before, **after} if before.get(key) in _EMPTY and after.get(key) in _EMPTY]
        if blank and (found := live.get(ref)) and any(_fields(found).get(key) not in _EMPTY for key in blank):
            yield Filled(ref=ref, keys=tuple(blank) if ref.kind == kinds.SECRET else ())


def _fields(obj: Obj) -> Obj:
    if obj["kind"] == kinds.SECRET.name:
        return {**(obj.get("data") or {}), **(obj.get("stringData") or {})}
    return next(({_BUNDLE: config[_BUNDLE]} for config in client_configs(obj) if _BUNDLE in config), {})
