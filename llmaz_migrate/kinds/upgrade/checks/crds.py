"""What a change of CRDs does to their custom resources, and to the clients of those."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from llmaz_migrate.crds.fit import Fit
from llmaz_migrate.crds.folder import spec_digest, update_crd
from llmaz_migrate.crds.schemas import faults_by_schema
from llmaz_migrate.crds.versions import Versions, has_webhook, kind_in, without_schemas
from llmaz_migrate.engine.live import ClusterLive
from llmaz_migrate.engine.reading import Reading
from llmaz_migrate.engine.scratch import Scratch, remove_leftovers
from llmaz_migrate.errors import MigrateError, StepFailed
from llmaz_migrate.helm import manifest, records, releases
from llmaz_migrate.kinds.upgrade.actions.action import patching
from llmaz_migrate.kinds.upgrade.actions.verbs import Edit
from llmaz_migrate.kinds.upgrade.previous_crds import PreviousCrds
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.kube.errors import Forbidden
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import DONE, Gate, Verdict, failed
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, name_of
from llmaz_migrate.model.words import counted, some
from llmaz_migrate.release.history import RunHistory

_FOR_CEL = "Run this as a user who may create CRDs."


def dropped(survey: Survey) -> Findings:
    crds = {Ref.of(crd): crd for crd in survey.live.find(kinds.CRD)}
    in_folder = {name_of(document.obj) for document in survey.desired.rendering.crds}
    for ref in (ref for ref in survey.diff.protected if ref in crds and ref.name not in in_folder):
        if (kind := kind_in(crds[ref])) and (number := survey.live.count(kind)):
            cause = f"The chart no longer renders {ref}, which holds {counted(number, 'object')}."
            yield warning("crd-dropped", cause, "It is kept with its objects. Check that a controller reconciles them.")


def check(survey: Survey) -> Findings:
    live, changes, snapshot = survey.live, survey.crds, survey.snapshot
    not_own = (each for each in survey.desired.rendering.crds if name_of(each.obj) not in changes.own)
    others = ((live.get(each.ref("")), each) for each in not_own)
    differing: dict[str, list[str]] = {}
    for crd in (crd for crd, document in others if crd and any(update_crd(crd, document.whole(), ""))):
        differing.setdefault(changes.why_not_own(crd), []).append(name_of(crd))
    for why, names in differing.items():
        yield warning(
            "crd-shared",
            f"The chart has other versions of {some(names)}. They are not updated, since {why}.",
            "Compare them with the output of `helm show crds`, and upgrade them if the chart needs that.",
        )
    if lost := changes.uncopied:
        yield error(
            "no-way-back",
            f"The journal has no room for copies of {some(lost)}, so a rollback could not restore them.",
            f"Keep a copy yourself: kubectl get crd {' '.join(lost)} --output=yaml\nThen add --skip-check no-way-back.",
        )
    yield from _dropped_versions(live, snapshot, forward=True)
    held = {ref for each in snapshot.controllers if each.is_held for ref in each.service_refs}
    for each in (each for each in snapshot.crds.versions if each.service not in held):
        found, wanted = changes.changed[each.name]
        unconverted = each.templated and has_webhook(wanted) and each.before.shares(each.after)
        if (kind := kind_in(found)) and unconverted and each.after.storage not in each.before.names:
            yield error(
                "requests-fail",
                f"Helm changes the storage version of {kind.name} to {each.after.storage}, and its conversion webhook "
                "gets no hand-over. Writes of that kind fail until a pod serves that converts to it.",
                "Choose a time when nobody writes them, and accept that with --skip-check requests-fail.",
            )


def fit(survey: Survey, reading: Reading) -> Findings:
    """Whether the live objects, after the plans' patches, are valid under the new CRDs."""
    fits, untried = _tried(reading, survey.crds.changed.values(), patching(survey.snapshot.actions))
    yield from _refusals(fits)
    if untried:
        yield error("schema-only", untried, f"{_FOR_CEL} To continue without those rules: --skip-check schema-only")


@dataclass(frozen=True)
class StillFit(Gate):
    """Repeats the checks just before CRDs change, for objects that were written since."""

    snapshot: UpgradeSnapshot = field(repr=False)
    skipped: Collection[str]
    wanted: Sequence[Obj] = field(repr=False)

    @property
    def reason(self) -> str:
        return "the live objects are valid under the new CRDs"

    def check(self, live: Live, waited: float) -> Verdict:
        edited = patching(self.snapshot.actions)
        pairs = [(found, crd) for crd in self.wanted if (found := live.get(Ref.of(crd)))]
        # A scratch CRD takes seconds, so it is used only if the schema alone leaves doubt.
        quick = [Fit(live, *pair, faults_by_schema, edited).tried() for pair in pairs]
        doubted = [(each.found, each.wanted) for each in quick if each.invalid.number or each.under_new_rules()]
        fits = _tried(live, doubted, edited, in_a_step=True)[0] if "objects-invalid" not in self.skipped else []
        faults = (
            *(each for each in _refusals(quick) if each.code == "fields-pruned"),
            *(each for each in _refusals(fits) if each.code == "objects-invalid"),
        )
        messages = [f"{each.code}: {each.cause}\n{each.remedy}" for each in faults if each.code not in self.skipped]
        return failed("\n".join(messages)) if messages else DONE


def before_rollback(snapshot: UpgradeSnapshot, history: RunHistory | None, live: Live) -> Findings:
    """Whether the live objects are valid under the previous CRDs."""
    previous, pairs = PreviousCrds(snapshot, live, history), []
    try:
        templated = previous.templated
    except StepFailed:  # the steps report that the previous revision is gone
        return
    for name in dict.fromkeys((*snapshot.crds.digests, *(() if history and history.state.is_previous else templated))):
        found = live.get(kinds.CRD.ref(name)) if (kept := previous.with_set_fields(name)) else None
        if not (kept and found) or spec_digest(found) == snapshot.crds.digests.get(name):
            continue
        pairs.append((found, kept.crd))
        if kept.fields.number:
            cause = f"The previous {Ref.of(found)} lacks fields that {counted(kept.fields.number, 'object')} set."
            remedy = "The previous controller does not know them. It may restart pods, or drop the fields on update."
            yield warning("fields-kept", f"{cause} The CRD keeps them:\n{kept.fields}", f"{remedy} {_to_save(found)}")
        if kept.dropped.number:
            objects = counted(kept.dropped.number, "object")
            cause = f"The previous {Ref.of(found)} has another type for fields that {objects} set:"
            remedy = f"The rollback prunes them. {_to_save(found)}\nThen add --skip-check fields-pruned."
            # An automatic rollback must continue. One that the user asked for can wait.
            yield (error if isinstance(live, Reading) else warning)("fields-pruned", f"{cause}\n{kept.dropped}", remedy)
    if snapshot.crds.changed and isinstance(live, ClusterLive):  # as after a kill in `StillFit`
        remove_leftovers(live.clusters.home)
    fits, untried = _tried(live, pairs, previous.unpatched)
    for each in (each for each in fits if each.invalid.number):
        cause = f"The previous {Ref.of(each.found)} finds {counted(each.invalid.number, 'object')} invalid:"
        remedy = f"They stay, and updates of them may be rejected. {_to_save(each.found)}"
        yield warning("objects-invalid", f"{cause}\n{each.invalid}", remedy)
    if untried:
        yield warning("schema-only", untried, _FOR_CEL)
    yield from (each for each in _dropped_versions(live, snapshot, forward=False) if each.severity == "error")


def _to_save(crd: Obj) -> str:
    return f"To save them first: kubectl get {name_of(crd)} --all-namespaces --output=yaml"


def _refusals(fits: Iterable[Fit]) -> Findings:
    for each in fits:
        crd = Ref.of(each.found)
        if each.pruned.number:
            cause = f"The new {crd} would prune fields that {counted(each.pruned.number, 'object')} set:"
            remedy = "Remove them, or move them as the release notes say. To lose them: --skip-check fields-pruned"
            yield error("fields-pruned", f"{cause}\n{each.pruned}", remedy)
        if each.invalid.number:
            cause = f"The new {crd} would find {counted(each.invalid.number, 'object')} invalid:"
            yield error("objects-invalid", f"{cause}\n{each.invalid}", "Correct those fields, then run this again.")


def _tried(
    live: Live, pairs: Iterable[tuple[Obj, Obj]], edited: Edit, *, in_a_step: bool = False
) -> tuple[list[Fit], str]:
    """The results, and a message on the CEL rules that apply to a live object and could not be evaluated."""
    if not (isinstance(live, ClusterLive) and (in_a_step or isinstance(live, Reading))):  # a rehearsal, or a failure
        return [Fit(live, found, wanted, faults_by_schema, edited).tried() for found, wanted in pairs], ""
    with closing(Scratch(live, faults_by_schema)) as scratch:
        fits = [Fit(live, found, wanted, scratch.faults, edited).tried() for found, wanted in pairs]
    ruled = ((each.found, each.under_new_rules()) for each in (fits if scratch.obstacle else ()))
    lines = [f"{Ref.of(crd)}: {some(paths)}" for crd, paths in ruled if paths]
    cause = f"New CEL rules on these fields could not be evaluated, since {scratch.obstacle}:"
    return fits, "\n".join([cause, *lines]) if lines else ""


def _dropped_versions(live: Live, snapshot: UpgradeSnapshot, *, forward: bool) -> Findings:
    gone: dict[Kind, Kind] = {}  # each with the kind in which its objects stay
    readable, lines = [], []
    for change in snapshot.crds.versions:
        after = change.after if forward else change.before
        if not ((crd := without_schemas(live, change.name)) and (kind := kind_in(crd))):
            continue
        if names := [name for name in Versions.of(crd).served if name not in after.served]:
            stays = Kind(f"{kind.group}/{after.storage}", kind.name)
            gone |= {Kind(f"{kind.group}/{name}", kind.name): stays for name in names}
            readable.append(kind)
            lines.append(f"{kind.name} is no longer served in {some(names)}. Its objects stay, in {stays.api_version}.")
    if not gone:
        return
    yield warning(
        "version-dropped",
        "\n".join(["The new CRDs drop API versions:" if forward else "The previous CRDs lack API versions:", *lines]),
        "Requests in such a version will fail. Change the apiVersion in your manifests and clients.",
    )
    own = snapshot.chart.release, snapshot.chart.namespace
    if broken := list(_naming(live, sorted(_releases(live, readable) - {own}), gone)):
        yield error(
            "version-dropped",
            "\n".join(["Helm could no longer upgrade or uninstall these releases, which use a dropped API:", *broken]),
            "First upgrade them to an apiVersion that stays. If none is served yet, add --skip-check version-dropped, "
            "and then correct their release Secrets with the plugin helm-mapkubeapis.",
        )


def _releases(live: Live, of_kinds: Iterable[Kind]) -> set[tuple[str, str]]:
    """Every release. Without permission to list them, those that own objects of these kinds."""
    with suppress(Forbidden):
        return {(each.name, each.namespace) for each in releases.every(live)}
    objects = (obj for kind in of_kinds for obj in live.scan(kind, metadata_only=True))
    return set(filter(None, map(records.owner_of, objects)))


def _naming(live: Live, candidates: Iterable[tuple[str, str]], gone: Collection[Kind]) -> Iterator[str]:
    for name, namespace in candidates:
        try:
            history = records.find_history(live, name, namespace)
            text = records.read(live, records.deployed(history) or history[-1])[1].manifest if history else ""
        except Forbidden:
            yield f"{name} in {namespace}: it has such objects, and you may not read its release Secret"
            continue
        except MigrateError:  # Helm cannot read a damaged record either
            continue
        documents = manifest.parse(text) if any(kind.api_version in text for kind in gone) else ()
        if named := sorted({Ref.of(each.obj).kind for each in documents if each.obj}.intersection(gone)):
            yield f"{name} in {namespace}: {some(f'{kind.name} in {kind.api_version}' for kind in named)}"
