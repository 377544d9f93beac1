"""The manifest that Helm compares a new one with. Helm removes only the objects and fields that are in it."""

from collections.abc import Iterable, Iterator
from functools import reduce

from llmaz_migrate.helm import manifest, records, revisions
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.model import kinds, workloads
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.patches import is_subset, merged, three_way
from llmaz_migrate.model.pods import POD_SPEC_AT
from llmaz_migrate.release.manifest import Identity, Manifest, identity, is_custom
from llmaz_migrate.text import paths

_ACCOUNT = ("serviceAccountName", "serviceAccount")  # the server fills each in from the other
_CONVERSION = ("spec", "conversion", "webhook")


def of(live: Live, release: ReleaseRef) -> tuple[Document, ...]:
    """The deployed revision's manifest, plus all that failed and pending revisions may have left."""
    history = records.history(live, release)
    if not (base := records.current_revision(history)):
        return ()
    recorded = manifest.parse(records.read(live, base)[1].manifest)
    left, known = list(left_by_unfinished(live, release, recorded)), {each.text for each in recorded}
    if all(each.text in known for each in left):
        return recorded
    return tuple(combined(live, (*recorded, *left), release.namespace))


def left_by_unfinished(live: Live, release: ReleaseRef, recorded: Iterable[Document]) -> Iterator[Document]:
    """The documents of unfinished revisions, except new objects that hold data or that the release does not own."""
    known = Manifest(live, tuple(recorded), release.namespace)

    def is_owned(ref: Ref) -> bool:
        return records.owner_of(live.get(ref) or {}) == (release.name, release.namespace)

    for revision in revisions.unfinished(live, records.history(live, release)):
        for ref, document in Manifest.recorded(live, revision, release.namespace).refs.items():
            # A kind that is no longer served may be why the revision failed, and would fail the next one too.
            if not live.serves(ref.kind):
                continue
            if known.same(ref) or (ref.kind.name not in kinds.HOLD_DATA and is_owned(ref)):
                yield document


def combined(live: Live, documents: Iterable[Document], namespace: str) -> list[Document]:
    """Merges several revisions that may each have been applied, oldest first, into one document for each object."""
    by_object: dict[Identity, list[Document]] = {}
    for document in (each for each in documents if each.obj):
        by_object.setdefault(identity(document.ref(namespace)), []).append(document)
    return [_one_of(live, each, namespace) for each in by_object.values()]


def _one_of(live: Live, documents: list[Document], namespace: str) -> Document:
    newest = documents[-1]
    documents = [each for each in documents if each.obj["apiVersion"] == newest.obj["apiVersion"]]
    if all((each.obj, each.schemas) == (newest.obj, newest.schemas) for each in documents):
        return newest
    (ref,) = Manifest(live, [newest], namespace).refs
    if ref.kind == kinds.CRD or is_custom(live, ref.kind):  # Helm 3 does not read the live object
        documents = [each for each in documents if is_subset(_comparable(each), live.get(ref))] or [newest]
        if ref.kind == kinds.CRD:
            return documents[-1]
    return documents[-1].with_object(reduce(lambda so_far, each: three_way(so_far, None, each.obj), documents, {}))


def _comparable(document: Document) -> Obj:
    return dict(merged(document.whole(), {"status": None, "metadata": {"namespace": None}}))


def defaulted(live: Live, old: Manifest, new: Manifest) -> dict[Ref, Obj]:
    """By object, the fields that the server or a CA injector filled in, and that contradict the new manifest."""
    found = {}
    for ref in (ref for ref in new.refs if ref.kind in (*POD_SPEC_AT, kinds.CRD) and old.same(ref)):
        recorded, wanted = old.obj(ref) or {}, new.obj(ref) or {}
        if ref.kind != kinds.CRD or _drops_conversion(recorded, wanted):
            found[ref] = contradicting(live.get(ref) or {}, recorded, wanted)
    return {ref: fields for ref, fields in found.items() if fields}


def contradicting(found: Obj, recorded: Obj, wanted: Obj) -> Obj:
    """The server-filled fields that contradict `wanted`, with their live values.

    Left in place, the deprecated `serviceAccount` would restore the old name, and the others would be rejected.
    """
    kind, stale = Ref.of(wanted).kind, []
    if pod := POD_SPEC_AT.get(kind):
        now, before, after = ([dig(each, *pod, name) for name in _ACCOUNT] for each in (found, recorded, wanted))
        if any(before) and not after[0] and after[1] != now[0]:
            stale += [(*pod, name) for name, given in zip(_ACCOUNT, after, strict=True) if not given]
    row = workloads.KINDS.get(kind)
    if row and row.strict_strategy and dig(wanted, "spec", row.strategy, "type") not in (None, "RollingUpdate"):
        stale.append(("spec", row.strategy, "rollingUpdate"))
    if kind == kinds.CRD and _drops_conversion(recorded, wanted):
        stale.append(_CONVERSION)
    fields: Obj = {}
    for path in (each for each in stale if dig(found, *each)):
        fields = paths.with_value(fields, path, dig(found, *path))
    return fields


def _drops_conversion(recorded: Obj, wanted: Obj) -> bool:
    return bool(dig(recorded, *_CONVERSION)) and not dig(wanted, *_CONVERSION)


def nulled(live: Live, new: Manifest) -> tuple[tuple[Ref, Obj], ...]:
    """For each custom resource, a patch that removes the keys that `nulls_over` finds."""
    with_nulls = (ref for ref, each in new.refs.items() if merged({}, each.obj) != each.obj)
    refs = (ref for ref in with_nulls if is_custom(live, ref.kind) and live.serves(ref.kind))  # each lists the CRDs
    return tuple((ref, patch) for ref in refs if (patch := nulls_over(live.get(ref), new.refs[ref].obj)))


def nulls_over(found: Obj | None, wanted: Obj) -> Obj:
    """The keys that a template leaves null and that have live fields. A server-side apply would be rejected."""
    pairs = ((key, value, dig(found, key)) for key, value in wanted.items() if isinstance(dig(found, key), dict))
    inner = {key: value and nulls_over(now, value) for key, value, now in pairs if isinstance(value, dict | None)}
    return {key: each for key, each in inner.items() if each != {}}


def with_fields(old: Manifest, fields: dict[Ref, Obj]) -> list[Document]:
    """`old` with the `fields` added. CRDs are skipped, since a client-side patch removes a conversion anyway."""
    due = ((each, fields[ref]) for ref, each in old.refs.items() if ref in fields and ref.kind != kinds.CRD)
    edited = {id(each): each.with_object(merged(each.obj, more)) for each, more in due}
    return [edited.get(id(each), each) for each in old.documents if each.obj]
