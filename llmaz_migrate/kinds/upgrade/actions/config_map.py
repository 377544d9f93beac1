"""config_map: one key set in a ConfigMap. The way back restores it, unless somebody has changed it since."""

from llmaz_migrate.kinds.upgrade.actions.verb import Edit, Saved, Verb
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, amend, create, delete
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig


class ConfigMapKey(Verb):
    """Sets one key."""

    name: str
    namespace: str = "${release-namespace}"
    key: str
    value: str

    @property
    def ref(self) -> Ref:
        return kinds.CONFIG_MAP.ref(self.name, self.namespace)

    def saved(self, live: Live, earlier: Edit) -> Saved:
        return ({"value": dig(found, "data", self.key)},) if (found := live.get(self.ref)) else ()

    def apply(self, live: Live, saved: Saved, why: str) -> Actions:
        if found := live.get(self.ref):
            yield from amend(found, {"data": {self.key: self.value}}, why)
        else:
            yield create(self._body, why)

    def undo(self, live: Live, saved: Saved) -> Actions:
        if not (found := live.get(self.ref)) or dig(found, "data", self.key) != self.value:
            return
        if not saved and declared(found) == self._body:
            yield delete(found, "the plan made it")
        else:
            yield from amend(found, {"data": {self.key: saved[0]["value"] if saved else None}}, "as it was")

    @property
    def _body(self) -> Obj:
        return kinds.CONFIG_MAP.new(self.name, self.namespace, data={self.key: self.value})
