"""Changing a release's history without running Helm."""

from collections.abc import Collection, Iterator

from llmaz_migrate.helm import records, storage
from llmaz_migrate.helm.records import Record, ReleaseRef, Revision, deployed, history, read
from llmaz_migrate.helm.storage import STORAGE_LABEL
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Change, amend, create, delete
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.patches import merged, patch_between

# The description of a revision that Helm wrote for a run begins with one of these. Helm's own for a rollback does too.
UPGRADE, ROLLBACK = "Upgrade", "Rollback"
_UPGRADE_BY = "helm upgrade by"  # precedes the signature, if the description begins with the user's own text
PROTECTED = "protect-crds"  # begins the description of a revision that later upgrades look for


def signature(run_id: str) -> str:
    """The run's name in a revision's description. A label would not do: Helm copies labels to later revisions."""
    return f"llmaz-migrate run {run_id}"


def described_upgrade(text: str, run_id: str) -> str:
    return f"{text} ({_UPGRADE_BY} {signature(run_id)})"


def operation(description: str) -> str:
    """UPGRADE or ROLLBACK, for the description of a revision that Helm wrote. Empty for any other."""
    if f"({_UPGRADE_BY} {signature('')}" in description:
        return UPGRADE
    return next((word for word in (UPGRADE, ROLLBACK) if description.startswith(word)), "")


def foreign_revisions(live: Live, release: ReleaseRef, run_id: str) -> list[Revision]:
    """Revisions after `release.revision` that others wrote. Empty if later runs wrote them all, and rolled back."""
    revisions = history(live, release)
    later = (each for each in revisions if each.number > release.revision and each.begun_by != run_id)
    described = ((revision, read(live, revision)[1].description) for revision in later)
    foreign = {revision: said for revision, said in described if signature(run_id) not in said}
    if foreign and all(signature("") in said for said in foreign.values()):
        numbers = [revision.number for revision in foreign]
        if _chart_and_values(live, revisions, numbers[0] - 1) == _chart_and_values(live, revisions, numbers[-1]):
            return []
    return list(foreign)


def _chart_and_values(live: Live, revisions: list[Revision], number: int) -> tuple[Obj, Obj] | None:
    if not (revision := records.deployed_as_of(revisions, number)):
        return None
    record = read(live, revision)[1]
    return record.chart_metadata, record.release.get("config") or {}


def append(live: Live, release: ReleaseRef, fields: Obj, description: str) -> Iterator[Change]:
    """Adds a deployed revision with `fields` (manifest, config, ...), unless the deployed one has them already."""
    revisions = history(live, release)
    if not (current := deployed(revisions)):
        return
    holder, record = read(live, current)
    if any(record.release.get(key) != value for key, value in fields.items()):
        number = revisions[-1].number + 1
        body = stored(live, holder, record.release | fields, number, "deployed", description)
        # The new revision first: Helm takes the newer of two deployed revisions, but fails if there is none.
        yield create(body, f"Helm revision {number}: {description}")
    yield from supersede(live, release)


def unfinished(live: Live, revisions: list[Revision]) -> list[Revision]:
    """The failed and pending revisions since Helm last completed one, oldest first. Each may have left objects."""
    found: list[Revision] = []
    suspects = {each for each in revisions if each.status == "failed"}.union(_wrongly_labelled(revisions))
    for revision in reversed(revisions) if suspects else ():
        if revision in suspects:
            found.insert(0, revision)
        elif _is_by_helm(read(live, revision)[1].description):
            break
    return found


def _wrongly_labelled(revisions: list[Revision]) -> list[Revision]:
    """Pending revisions, and failed ones that a failed `helm rollback` labelled superseded, as under --atomic."""
    later = revisions[revisions.index(current) + 1 :] if (current := deployed(revisions)) else []
    hidden = (each for each in later if each.status == "superseded" and not each.begun_by)
    return [*(each for each in revisions if each.pending), *hidden]


def is_our_helm_operation(description: str) -> bool:
    return signature("") in description and bool(operation(description))


def _is_by_helm(description: str) -> bool:
    return signature("") not in description or is_our_helm_operation(description)


def recover(live: Live, release: ReleaseRef, run_id: str, forward: bool) -> Iterator[Change]:
    """Sets the pending revisions that the run found to failed, since they block Helm. A check has shown them dead."""
    for revision in _wrongly_labelled(history(live, release)):
        if revision.number <= release.revision:
            yield from set_status(live, revision, "failed")
    revisions = history(live, release)
    untouched = forward and revisions and revisions[-1].number == release.revision
    if untouched and not deployed(revisions) and (base := records.current_revision(revisions)):
        holder, record = read(live, base)
        said = f"Goes on from revision {base.number} ({signature(run_id)})"
        body = stored(live, holder, record.release, release.revision + 1, "deployed", said)
        yield create(body, f"Helm revision {release.revision + 1}: a deployed copy of revision {base.number}")


def supersede(live: Live, release: ReleaseRef) -> Iterator[Change]:
    revisions = history(live, release)
    for outdated in [revision for revision in revisions if revision.status == "deployed"][:-1]:
        yield from set_status(live, outdated, "superseded")


def prune(live: Live, release: ReleaseRef, limit: int, spared: Collection[Ref | None]) -> Iterator[Change]:
    """Deletes the oldest revisions beyond `limit`, but none from the one that the run found deployed onwards."""
    revisions = history(live, release)
    if limit <= 0 or not (previous := records.deployed_as_of(revisions, release.revision)):
        return
    for revision in revisions[:-limit]:
        if revision.number < previous.number and revision.ref not in spared:
            holder, record = read(live, revision)
            if not record.description.startswith(PROTECTED):
                yield delete(holder, f"--history-max is {limit}")


def stored(live: Live, like: Obj, release: Obj, number: int, status: str, description: str) -> Obj:
    """The object for a new revision, with the kind, type and labels of the object `like`."""
    now, name, namespace = live.now(), labels_of(like)["name"], like["metadata"]["namespace"]
    info = {"status": status, "description": description, "last_deployed": f"{now:%Y-%m-%dT%H:%M:%SZ}"}
    labels = labels_of(like) | {"version": str(number), "status": status, "modifiedAt": str(int(now.timestamp()))}
    return Ref.of(like).kind.new(
        f"{marks.RECORD_PREFIX}{name}.v{number}",
        namespace,
        metadata={"labels": labels},
        **({"type": like["type"]} if "type" in like else {}),  # a ConfigMap has none
        data={"release": Record(merged(release, {"version": number, "info": info}))},
    )


def set_status(live: Live, revision: Revision, status: str) -> Iterator[Change]:
    holder, record = read(live, revision)
    relabelled = Record(merged(record.release, {"info": {"status": status}}))
    patch = {"metadata": {"labels": {"status": status}}, "data": {"release": relabelled}}
    return amend(holder, patch, f"Helm revision {revision.number} is {status}")


def copy_to_release_namespace(live: Live, release: ReleaseRef) -> Iterator[Change]:
    """Copies the records for as long as Helm runs: Flux may store them in another namespace."""
    for revision in history(live, release):
        if (home := revision.ref.namespace) != release.namespace and (found := live.get(revision.ref)):
            yield create(_in_namespace(found, release.namespace, home), "a copy where Helm looks for it, while it runs")


def move_copies_back(live: Live, release: ReleaseRef) -> Iterator[Change]:
    """Moves the copies back, with any revision that Helm has added. Helm copies the label to each new revision."""
    stubs = live.find(storage.KINDS[release.driver], release.namespace, labels=STORAGE_LABEL, metadata_only=True)
    for copy in filter(None, [live.get(Ref.of(stub)) for stub in stubs if labels_of(stub)["name"] == release.name]):
        wanted, why = _in_namespace(copy, labels_of(copy)[STORAGE_LABEL], None), "where Flux stores the release"
        found = live.get(Ref.of(wanted))
        yield from amend(found, patch_between(declared(found), wanted), why) if found else [create(wanted, why)]
        yield delete(copy, "Helm has run")


def _in_namespace(record: Obj, namespace: str, home: str | None) -> Obj:
    return merged(declared(record), {"metadata": {"namespace": namespace, "labels": {STORAGE_LABEL: home}}})
