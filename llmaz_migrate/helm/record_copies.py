"""Copies release records to the release's namespace while Helm runs: Flux may store them in another one."""

from collections.abc import Iterator

from llmaz_migrate.helm import storage
from llmaz_migrate.helm.records import history
from llmaz_migrate.helm.release import ReleaseRef
from llmaz_migrate.helm.storage import STORAGE_LABEL
from llmaz_migrate.model.actions import Change, amend, create, delete
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.patches import merged, patch_between


def to_release_namespace(live: Live, release: ReleaseRef) -> Iterator[Change]:
    for revision in history(live, release.name, release.namespace, release.driver):
        if (home := revision.ref.namespace) != release.namespace and (found := live.get(revision.ref)):
            yield create(_in_namespace(found, release.namespace, home), "a copy where Helm looks for it, while it runs")


def move_back(live: Live, release: ReleaseRef) -> Iterator[Change]:
    """Moves the copies back, with any revision that Helm has added. Helm copies the label to each new revision."""
    stubs = live.find(storage.KINDS[release.driver], release.namespace, labels=STORAGE_LABEL, metadata_only=True)
    for copy in filter(None, [live.get(Ref.of(stub)) for stub in stubs if labels_of(stub)["name"] == release.name]):
        wanted, why = _in_namespace(copy, labels_of(copy)[STORAGE_LABEL], None), "where Flux stores the release"
        found = live.get(Ref.of(wanted))
        yield from amend(found, patch_between(declared(found), wanted), why) if found else [create(wanted, why)]
        yield delete(copy, "Helm has run")


def _in_namespace(record: Obj, namespace: str, home: str | None) -> Obj:
    return dict(merged(declared(record), {"metadata": {"namespace": namespace, "labels": {STORAGE_LABEL: home}}}))
