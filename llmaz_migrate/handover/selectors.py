"""Choosing the pods that a Service routes to."""

from collections.abc import Iterable, Iterator

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Change, update
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.pods import TEMPLATE_HASH

Selector = dict[str, str]
SWITCHED = f"{marks.PREFIX}/switched"  # on a Service whose selector has changed, until API servers have reconnected


def selecting(service: Obj, selector: Selector) -> Obj:
    return {**service, "spec": {**service["spec"], "selector": selector}}


def selector_of(service: Obj) -> Selector:
    return dict(dig(service, "spec", "selector", default={}))


def services(live: Live, namespace: str, names: Iterable[str]) -> list[Obj]:
    return [service for name in names if (service := live.get(kinds.SERVICE.ref(name, namespace)))]


def select(service: Obj, selector: Selector, why: str) -> Iterator[Change]:
    return update(service, selecting(service, selector), why)


def pinned(service: Obj, template_hash: str | None) -> Selector:
    """The Service's selector, narrowed to one ReplicaSet. With None, without that term."""
    own = {key: value for key, value in selector_of(service).items() if key != TEMPLATE_HASH}
    return own | ({TEMPLATE_HASH: template_hash} if template_hash else {})
