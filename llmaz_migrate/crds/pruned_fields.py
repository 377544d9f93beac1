"""Whether going back to an earlier chart's CRDs takes fields from the objects that use them."""

from collections.abc import Iterable

from llmaz_migrate.crds.schemas import pruned, schema_of
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Ref
from llmaz_migrate.model.words import counted

_MOST_NAMED = 50


def check(live: Live, earlier: Iterable[Document]) -> Findings:
    for document in earlier:
        if not (crd := live.get(document.ref(""))):
            continue
        spec = crd["spec"]
        version = next(each["name"] for each in spec["versions"] if each["storage"])
        kind, now = Kind(f"{spec['group']}/{version}", spec["names"]["kind"]), schema_of(crd, version)
        if not (now and live.serves(kind) and live.count(kind)):
            continue
        if not (then := schema_of(document.whole(), version)) or then == now:
            continue
        losing = ((Ref.of(obj), pruned(obj, now, then)) for obj in live.find(kind))
        if lines := [f"{ref}: {', '.join(sorted(fields))}" for ref, fields in losing if fields]:
            more = [f"and {len(lines) - _MOST_NAMED} more"] if lines[_MOST_NAMED:] else []
            cause = f"The earlier {Ref.of(crd)} has no place for fields that {counted(len(lines), 'object')} set:"
            yield warning(
                "fields-pruned",
                "\n".join([cause, *lines[:_MOST_NAMED], *more]),
                "Going back drops them, and can restart those objects' pods. To save them first: "
                f"kubectl get {Ref.of(crd).name} --all-namespaces --output=yaml",
            )
