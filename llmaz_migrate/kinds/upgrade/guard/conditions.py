"""Whether the custom resources that were healthy when the run began still are."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from llmaz_migrate.crds.versions import kind_in
from llmaz_migrate.errors import MigrateError
from llmaz_migrate.kinds.upgrade.guard import owners
from llmaz_migrate.kinds.upgrade.guard.policy import Baseline, Guard
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live, Permission
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.observed import MOST_LISTED, HealthCount
from llmaz_migrate.model.words import some

_HEALTHY = {"Ready": "True", "Available": "True", "Stalled": "False"}
_MOST_COMPARED = 10_000  # objects of all kinds together, so that the journal has room
_SPREAD_SECONDS = 2  # to see whether a few unhealthy objects become more


def list_permission(crd: str) -> Permission:
    plural, _, group = crd.partition(".")
    return Permission("list", group, plural)


def has_healthy(live: Live, crd: str) -> bool:
    with suppress(MigrateError):  # the upgrade may be the repair of a failing conversion webhook
        return any(map(_is_healthy, _objects(live, crd)))
    return False


def with_baselines(live: Live, guard: Guard) -> Guard:
    """The guard with the objects that are healthy now. UIDs are random, so the lowest are a fair sample."""
    baselines, states = {}, dict(guard.owners)
    for crd in guard.watched:
        with suppress(MigrateError):
            healthy = [(owners.uid_of(obj), owners.state_of(obj)) for obj in _objects(live, crd) if _is_healthy(obj)]
            if sample := dict(sorted(healthy)[: _MOST_COMPARED // len(guard.watched)]):
                baselines[crd] = Baseline(len(healthy), tuple(sample))
                states |= sample
    return guard.model_copy(update={"watched": baselines, "owners": states})


@dataclass
class KindWatch:
    """The objects of one CRD during the trial."""

    guard: Guard
    crd: str
    count: HealthCount | None = None  # of the last read
    _unchanged: int = 0  # of the baseline's objects, those that exist and that no user has changed
    _unhealthy: dict[str, str] = field(default_factory=dict)  # of the unchanged: name and condition, by UID
    _suspects: int = 0  # of the unhealthy, those with no restarting pod
    _counts_seen: set[int] = field(default_factory=set)
    _steady_since: float = 0

    @property
    def is_failing(self) -> bool:
        return self._suspects > self._unchanged / 2

    @property
    def finding(self) -> str:
        """A sentence that names the objects that became unhealthy. Empty if none did."""
        if not self._unhealthy:
            return ""
        share, named = f"{len(self._unhealthy)} of {self._unchanged} {self.crd}", some(self._unhealthy.values(), 20)
        restarting = len(self._unhealthy) - self._suspects
        excuse = f" Pods have restarted in {restarting} of them, which is no failure." * bool(restarting)
        return f"{share} that nobody changed became unhealthy: {named}.{excuse}"

    def read(self, live: Live) -> bool:
        """Lists the objects. True if any became unhealthy."""
        before = self.guard.watched[self.crd]
        compared, healthy = set(before.uids), 0
        self._unchanged, self._unhealthy = 0, {}
        for obj in _objects(live, self.crd):
            healthy += _is_healthy(obj)
            if owners.uid_of(obj) in compared and not owners.is_changed(self.guard, [obj]):
                self._unchanged += 1
                if failing := _failing(obj):
                    self._unhealthy[obj["metadata"]["uid"]] = f"{Ref.of(obj)} ({failing})"
        named = tuple(self._unhealthy.values())[:MOST_LISTED]
        self.count = HealthCount(crd=self.crd, before=before.healthy, after=healthy, unhealthy=named)
        return bool(named)

    def is_settled(self, restarting: set[str], now: float, seconds: float) -> bool:
        """Whether the last read is final. A failing kind must stay so for `seconds`, without recovering."""
        suspects = len(self._unhealthy.keys() - restarting)
        is_worsening = self.is_failing and suspects > self._suspects
        # A count restarts the wait only once, so that an object that flaps cannot prolong it forever.
        if suspects not in self._counts_seen and not is_worsening:
            self._counts_seen.add(suspects)
            self._steady_since = now
        self._suspects = suspects
        return not suspects or now - self._steady_since >= (seconds if self.is_failing else _SPREAD_SECONDS)


def _objects(live: Live, crd: str) -> Iterable[Obj]:
    """In the current storage version, which the upgrade may have changed."""
    found = live.get(kinds.CRD.ref(crd))
    return live.scan(kind) if found and (kind := kind_in(found)) else ()


def _is_healthy(obj: Obj) -> bool:
    return bool(_conditions(obj)) and not _failing(obj)


def _failing(obj: Obj) -> str:
    """The first condition with an unhealthy status. Its message is left out, since it may quote a secret."""
    for each in _conditions(obj):
        if str(each.get("status")) != _HEALTHY[each["type"]]:
            return f"{each['type']}={each.get('status')}" + (f": {each['reason']}" if each.get("reason") else "")
    return ""


def _conditions(obj: Obj) -> list[Obj]:
    """A CRD's schema may give `status.conditions` any shape."""
    listed = dig(obj, "status", "conditions")
    return [each for each in listed if str(dig(each, "type")) in _HEALTHY] if isinstance(listed, list) else []
