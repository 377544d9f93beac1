"""Required pod anti-affinity, as the scheduler applies it."""

from collections.abc import Iterable, Iterator

from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.pods import matches

Domain = tuple[str, str]  # a topologyKey, and a node's value for it


def closed_domains(live: Live, new: Obj, placed: Iterable[tuple[Obj, Obj]]) -> set[Domain]:
    """The topology domains that `new` cannot enter, by its own terms or another pod's. `placed` has pods and nodes."""
    closed: set[Domain] = set()
    for pod, node in placed:
        keys = {*_topology_keys(live, new, pod), *_topology_keys(live, pod, new)}
        closed |= {domain for domain in labels_of(node).items() if domain[0] in keys}
    return closed


def namespaces_of(live: Live, pod: Obj) -> set[str]:
    """The pod's namespace, and the namespaces that its terms name or select."""
    found = {Ref.of(pod).namespace}
    for term in _terms(pod):
        found.update(term.get("namespaces", []))
        if selector := term.get("namespaceSelector"):
            found.update(name for name, labels in _namespaces(live).items() if matches(selector, labels))
    return found


def _terms(pod: Obj) -> list[Obj]:
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    return list(dig(pod, "spec", "affinity", "podAntiAffinity", required, default=[]))


def _topology_keys(live: Live, pod: Obj, other: Obj) -> Iterator[str]:
    """The keys of `pod`'s terms that match `other`."""
    for term in _terms(pod):
        if _selects(term, labels_of(pod), labels_of(other)) and _covers(live, term, pod, Ref.of(other).namespace):
            yield term["topologyKey"]


def _selects(term: Obj, own: dict[str, str], labels: dict[str, str]) -> bool:
    """A term with no labelSelector matches no pod. A label key that its own pod lacks is ignored."""
    return (
        "labelSelector" in term
        and matches(term["labelSelector"], labels)
        and all(labels.get(key) == own[key] for key in term.get("matchLabelKeys", []) if key in own)
        and all(labels.get(key) != own[key] for key in term.get("mismatchLabelKeys", []) if key in own)
    )


def _covers(live: Live, term: Obj, pod: Obj, namespace: str) -> bool:
    named, selector = term.get("namespaces", []), term.get("namespaceSelector")
    if selector is None:
        return namespace in (named or [Ref.of(pod).namespace])
    if namespace in named or not selector:
        return True
    return matches(selector, _namespaces(live).get(namespace, {"kubernetes.io/metadata.name": namespace}))


def _namespaces(live: Live) -> dict[str, dict[str, str]]:
    """The labels of each namespace."""
    return {name_of(each): labels_of(each) for each in live.find_if_readable(kinds.NAMESPACE, metadata_only=True) or []}
