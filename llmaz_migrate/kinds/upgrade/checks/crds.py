"""What a change of CRDs does to the objects in them, and to their clients."""

from collections.abc import Callable, Iterable
from contextlib import closing

from llmaz_migrate.crds.fit import Fit
from llmaz_migrate.crds.folder import conform
from llmaz_migrate.crds.schemas import faults_by_schema
from llmaz_migrate.crds.versions import has_webhook, kind_in
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.scratch import GROUP, Scratch
from llmaz_migrate.helm import records
from llmaz_migrate.kinds.upgrade.actions.action import patching
from llmaz_migrate.kinds.upgrade.snapshot import ReleaseSnapshot, VersionChange
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model.findings import Finding, Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, name_of
from llmaz_migrate.model.words import counted, some


def check(survey: UpgradeSurvey, snapshot: ReleaseSnapshot) -> Findings:
    live, changes = survey.live, survey.crds
    others = ((live.get(each.ref("")), each) for each in survey.rendering.crds if name_of(each.obj) not in changes.own)
    if differing := [name_of(crd) for crd, brought in others if crd and any(conform(crd, brought.whole(), ""))]:
        yield warning(
            "crd-shared",
            f"The chart brings other versions of {some(differing)}. They did not come with this release, so they "
            "are left as they are.",
            "Compare them with the output of `helm show crds`, and upgrade them if the chart needs that.",
        )
    uncopied = (name for name in changes.changed if name in changes.own and name not in snapshot.crds_before)
    if lost := [name for name in uncopied if not changes.is_recorded(name)]:
        yield warning(
            "no-way-back",
            f"The journal has no room for a copy of {some(lost)}, so a rollback leaves them upgraded.",
            f"To keep a copy yourself: kubectl get crd {' '.join(lost)} --output=yaml",
        )
    for each in snapshot.versions:
        yield from _clients(live, each, *changes.changed[each.name])


def fit(survey: UpgradeSurvey, snapshot: ReleaseSnapshot, reading: Reading) -> Findings:
    """The objects are taken as the plans' patches will leave them."""
    edited = patching((*snapshot.before, *snapshot.after))
    fits, remarks = _tried(reading, survey.crds.changed.values(), edited)
    for each in fits:
        crd = Ref.of(each.found)
        if each.pruned.number:
            cause = f"The new {crd} has no place for fields that {counted(each.pruned.number, 'object')} set:"
            remedy = "Take them out, or move them as the release's notes say. To lose them: --skip-check fields-pruned"
            yield error("fields-pruned", f"{cause}\n{each.pruned}", remedy)
        if each.invalid.number:
            cause = f"The new {crd} would find {counted(each.invalid.number, 'object')} invalid:"
            yield error("objects-invalid", f"{cause}\n{each.invalid}", "Correct those fields, then run this again.")
    yield from remarks


def fit_on_the_way_back(live: Live, pairs: Iterable[tuple[Obj, Obj]]) -> Findings:
    """Never refused, since a failed upgrade must be undone."""
    fits, remarks = _tried(live, pairs, lambda obj: obj)
    for each in fits:
        crd = Ref.of(each.found)
        save = f"To save them first: kubectl get {crd.name} --all-namespaces --output=yaml"
        if each.pruned.number:
            cause = f"The earlier {crd} has no place for fields that {counted(each.pruned.number, 'object')} set:"
            remedy = f"Going back drops them, and can restart those objects' pods. {save}"
            yield warning("fields-pruned", f"{cause}\n{each.pruned}", remedy)
        if each.invalid.number:
            cause = f"The earlier {crd} finds {counted(each.invalid.number, 'object')} invalid:"
            yield warning(
                "objects-invalid",
                f"{cause}\n{each.invalid}",
                f"They stay, and later writes to them may be refused. {save}",
            )
    yield from remarks


def _tried(
    live: Live, pairs: Iterable[tuple[Obj, Obj]], edited: Callable[[Obj], Obj]
) -> tuple[list[Fit], list[Finding]]:
    if not isinstance(live, Reading):  # in the midst of a run, or of a rehearsal
        return [Fit(live, found, wanted, faults_by_schema, edited).tried() for found, wanted in pairs], []
    with closing(Scratch(live, faults_by_schema)) as scratch:
        fits = [Fit(live, found, wanted, scratch.faults, edited).tried() for found, wanted in pairs]
    remarks = []
    if scratch.made:
        made = f"{counted(len(scratch.made), 'scratch CRD')} in {GROUP}"
        cause = f"To let the API server judge the live objects, each plan and dry run makes and removes {made}."
        remarks.append(warning("scratch-crd", cause, "It holds no object. There is nothing for you to do."))
    if scratch.obstacle:
        cause = f"The live objects were judged by the schema alone, without its CEL rules: {scratch.obstacle}"
        remarks.append(warning("schema-only", cause, "For the API server's own verdict, run this as a user who may."))
    return fits, remarks


def _clients(live: Live, change: VersionChange, found: Obj, wanted: Obj) -> Findings:
    before, after, kind = change.before, change.after, kind_in(found)
    if kind and (gone := [name for name in before.served if name not in after.served]):
        owners = {records.owner_of(obj) for obj in live.scan(kind, metadata_only=True)}
        holders = sorted(f"{owner[0]} in {owner[1]}" for owner in owners if owner)
        helm = (
            f" Helm cannot upgrade a release whose record names it; these hold such objects: {some(holders)}."
            * bool(holders)
        )
        yield warning(
            "version-dropped",
            f"{kind.name} is no longer served in {some(gone)}. Its objects stay, in {after.storage}, but requests in "
            f"the old version are refused from then on.{helm}",
            f"Change the apiVersion in your manifests and clients to {kind.group}/{after.storage}.",
        )
    unconverted = change.templated and has_webhook(wanted) and {*before.names} & {*after.names}
    if kind and unconverted and after.storage not in before.names:
        yield warning(
            "new-webhook",
            f"Helm has {kind.name} stored in {after.storage}, to which only the new controller can convert. Writes "
            "of that kind fail for a few seconds around Helm's run.",
            "Choose a time when nobody writes them.",
        )
