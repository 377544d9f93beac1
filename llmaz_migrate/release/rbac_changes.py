"""What a role or a binding grants that it did not, and the reverse."""

from collections import defaultdict
from itertools import product

from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, Ref, dig

Grant = tuple[str, str]  # a verb and its resource, or a role and its subject


def between(before: Obj | None, after: Obj | None) -> tuple[list[str], list[str]]:
    """Added and removed, however the rules are grouped."""
    old, new = _grants(before), _grants(after)
    joint = " to " if "roleRef" in (after or before or {}) else " on "
    return _in_words(new - old, joint), _in_words(old - new, joint)


def _grants(obj: Obj | None) -> set[Grant]:
    if not obj or Ref.of(obj).kind.group != kinds.ROLE.group:
        return set()
    role = f"{dig(obj, 'roleRef', 'kind')} {dig(obj, 'roleRef', 'name')}"
    grants = {(role, _subject(each)) for each in obj.get("subjects") or []}
    for rule in obj.get("rules") or []:
        verbs, groups, resources, names, urls = (
            [str(each or "") for each in dig(rule, key, default=[])]
            for key in ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
        )
        targets = (
            f"{resource}.{group}".rstrip(".") + f" named {name}" * bool(name)
            for resource, group, name in product(resources, groups, names or [""])
        )
        grants.update(product(verbs, (*targets, *urls)))
    return grants


def _subject(subject: Obj) -> str:
    return f"{subject.get('kind')} " + "/".join(str(subject[key]) for key in ("namespace", "name") if subject.get(key))


def _in_words(grants: set[Grant], joint: str) -> list[str]:
    verbs, targets = defaultdict(list), defaultdict(list)
    for verb, target in sorted(grants):
        verbs[target].append(verb)
    for target, its in sorted(verbs.items()):
        targets[", ".join(its)].append(target)
    return [f"{its}{joint}{', '.join(each)}" for its, each in targets.items()]
