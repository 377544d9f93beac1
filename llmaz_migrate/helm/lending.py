"""Helm's command line looks for records only in the release's namespace, and Flux may keep them elsewhere."""

from collections.abc import Iterator

from llmaz_migrate.helm import storage
from llmaz_migrate.helm.records import history
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.helm.storage import HOME_LABEL
from llmaz_migrate.model.actions import Change, amend, create, delete
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.patches import merged, patch_between


def borrow(live: Live, release: ReleaseMark) -> Iterator[Change]:
    for revision in history(live, release.name, release.namespace, release.driver):
        if (home := revision.ref.namespace) != release.namespace and (found := live.get(revision.ref)):
            yield create(_placed(found, release.namespace, home), "a copy where Helm looks for it, while it runs")


def give_back(live: Live, release: ReleaseMark) -> Iterator[Change]:
    """With what Helm has written. It hands the label on to each new revision."""
    stubs = live.find(storage.KINDS[release.driver], release.namespace, labels=HOME_LABEL, metadata_only=True)
    for lent in filter(None, [live.get(Ref.of(stub)) for stub in stubs if labels_of(stub)["name"] == release.name]):
        wanted, why = _placed(lent, labels_of(lent)[HOME_LABEL], None), "where Flux keeps the release's records"
        found = live.get(Ref.of(wanted))
        yield from amend(found, patch_between(declared(found), wanted), why) if found else [create(wanted, why)]
        yield delete(lent, "Helm has run")


def _placed(record: Obj, namespace: str, home: str | None) -> Obj:
    return dict(merged(declared(record), {"metadata": {"namespace": namespace, "labels": {HOME_LABEL: home}}}))
