"""From a request and a cluster to the Snapshot of an upgrade."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from packaging.version import Version

from llmaz_migrate.crds.folder import spec_digest
from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, manifest, records
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.records import release_of
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.helm.templates import Rendering, has_subchart, render
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.move.survey import side_of
from llmaz_migrate.kinds.upgrade import controllers, installed, inventory, restarts
from llmaz_migrate.kinds.upgrade.adjustments import Adjustments, adjusted
from llmaz_migrate.kinds.upgrade.fates import Fate, Manifest, fates
from llmaz_migrate.kinds.upgrade.hook_needs import UpgradeHooks
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, path_between
from llmaz_migrate.kinds.upgrade.release_values import ReleaseValues, Settings
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove, ReleaseSnapshot, Succession
from llmaz_migrate.kinds.upgrade.succession import document_for, succession
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of
from llmaz_migrate.model.redaction import redacted
from llmaz_migrate.model.words import some, suggest
from llmaz_migrate.operators.product import chart_version, is_controller
from llmaz_migrate.text import paths

_INSTANCE = "app.kubernetes.io/instance"


@dataclass(frozen=True)
class UpgradeSurvey:
    live: Live
    program: Helm
    request: Request
    release_name: str | None

    @cached_property
    def controller(self) -> Obj:
        product = self._plan.release.product
        found = [each for each in self._deployments[0] if self.release_name in (None, _release_name(each))]
        if not found:
            which = f"as the release {self.release_name}" if self.release_name else "in this cluster"
            if names := [_release_name(each) for each in self._deployments[0]]:
                remedy = f"Its releases here are: {some(names)}. Correct --release, or leave it out."
                raise Refused(f"{product} is not installed {which}.{suggest(self.release_name or '', names)}", remedy)
            raise Refused(f"{product} is not installed {which}.", "Check the context. To install it, use Helm.")
        if len(found) > 1:
            raise Refused(f"{product} is installed as {some(map(_release_name, found))}.", "Choose with --release.")
        return found[0]

    @cached_property
    def release(self) -> ReleaseMark | None:
        return release_of(self.live, self.controller)

    @cached_property
    def helm(self) -> Helm:
        return replace(self.program, driver=self.release.driver) if self.release else self.program

    @cached_property
    def version(self) -> Version:
        version = installed.installed_version(self.live, self.request.plans, self.name if self.release else None)
        if not version:
            raise Refused(
                f"Neither the image of {Ref.of(self.controller)} nor its labels tell which version it is.",
                "Set the image's tag to the version that it was built from.",
            )
        return version

    @cached_property
    def path(self) -> list[ReleasePlan]:
        """From the version of the chart: under a later image, its actions are still to do."""
        labelled = chart_version(self.controller) or self.version
        charts = installed.corrected(labelled, map(chart_version, self._operators), self.request.plans)
        path_between(self.version, self._plan.number, self.request.plans)  # refuses a downgrade of the image too
        return path_between(charts, self._plan.number, self.request.plans)

    @cached_property
    def move_plan(self) -> MovePlan:
        return installed.move_plan_of(self._plan)

    @cached_property
    def operator(self) -> Obj | None:
        """Its Deployment, if it came with the product."""
        return next(iter(self._operators), None)

    @property
    def strangers(self) -> list[Ref]:
        """Copies of the operator that somebody else installed."""
        return [Ref.of(each) for each in self._deployments[1] if each not in self._operators]

    @cached_property
    def record(self) -> records.Record:
        release = self.release
        record = release and records.deployed_record(self.live, release.name, release.namespace, release.driver)
        return record or records.Record({})

    @cached_property
    def recorded(self) -> tuple[Document, ...]:
        return manifest.parse(self.record.manifest)

    @cached_property
    def values(self) -> ReleaseValues:
        own = (each for each in self.recorded if each.source and each.is_for(Ref.of(self.controller), self.namespace))
        return ReleaseValues(self.request, self.record, self.path, next((each.subchart for each in own), self._under))

    @cached_property
    def settings(self) -> Settings:
        return self._settings(self.request.to_namespace)

    @cached_property
    def rendering(self) -> Rendering:
        return self._rendered(self._chart)

    def twice(self) -> tuple[Rendering, Rendering]:
        return self.rendering, self._rendered(self._chart)

    @cached_property
    def installed(self) -> Manifest:
        return self.manifest(self.recorded)

    @cached_property
    def rendered(self) -> Manifest:
        """With the user's post-renderer, and without ours."""
        return self.manifest(self.rendering.documents)

    @cached_property
    def unasked(self) -> Manifest:
        """The new chart, as if the user had given this upgrade no values and no post-renderer."""
        return self.manifest(self._unasked.documents)

    def rendered_with(self, values: str) -> Manifest:
        chart = self._chart.model_copy(update={"values": (*self._chart.values, values)})
        return self.manifest(self._rendered(chart).documents)

    def upgraded(self, snapshot: ReleaseSnapshot) -> Manifest:
        """As Helm will record it."""
        return self.manifest(adjusted(self.rendering.documents, Adjustments.of(snapshot, forward=True)))

    def manifest(self, documents: Sequence[Document]) -> Manifest:
        return Manifest(self.live, documents, self.namespace)

    def fates(self, snapshot: ReleaseSnapshot) -> list[Fate]:
        moved = [member.ref for member in snapshot.move.snapshot.original.members] if snapshot.move else []
        heirs = {Ref.of(self.controller): snapshot.controller}
        if self.operator and self.successor:
            heirs[Ref.of(self.operator)] = self.successor.ref(self.namespace)
        new = self.upgraded(snapshot)
        return list(fates(self.live, self.installed, new, moved, {k: v for k, v in heirs.items() if v in new.refs}))

    @cached_property
    def hooks(self) -> UpgradeHooks | None:
        """None where this run has Helm run none."""
        if not self.release or flags.is_on(self._chart.flags, "--no-hooks"):
            return None
        as_install = partial(render, self.helm, self.request.archive, self._chart, as_install=True)
        return UpgradeHooks(self.live, self.rendering, as_install, self.name, self.namespace)

    @property
    def has_work(self) -> bool:
        """Within one version, only if what the user gave makes the chart render something else."""
        if self.path or not self.release:
            return bool(self.path)
        if not flags.post_renderer(self._chart.flags):
            return self._unasked != self.rendering
        old, new = self.installed, self.rendered
        changed = (ref for ref in new.refs if new.obj(ref) != self.unasked.obj(self.unasked.same(ref)))
        return any(not says_no_more(new.obj(ref), old.obj(old.same(ref))) for ref in changed) or any(
            old.same(ref) and not new.same(ref) for ref in self.unasked.refs
        )

    @cached_property
    def successor(self) -> Document | None:
        deployments = (each for each in self.rendering.documents if each.obj["kind"] == kinds.DEPLOYMENT.name)
        return next((each for each in deployments if installed.is_operator(each.obj, self.move_plan)), None)

    @property
    def name(self) -> str:
        return _release_name(self.controller)

    @property
    def namespace(self) -> str:
        return self.release.namespace if self.release else Ref.of(self.controller).namespace

    def snapshot(self, move_to: Callable[[str, str], NestedMove]) -> ReleaseSnapshot:
        move = None
        if self.successor:
            wanted = self.successor.ref(self.namespace).namespace
            if self.request.to_namespace not in (None, wanted):
                raise BadInput(
                    f"--to-namespace is {self.request.to_namespace}, but this chart puts {self._name} in {wanted}.",
                    "Leave it out, or take the other namespace out of your values."
                    if self._plan.operator.namespace_value
                    else f"Leave it out: v{self._plan.number} has no value for that.",
                )
            if self.operator and Ref.of(self.operator).namespace != wanted:
                move = move_to(Ref.of(self.operator).namespace, wanted)
        documents = self.rendering.documents
        own = (each for each in documents if each.obj["kind"] == kinds.DEPLOYMENT.name)
        controller = next((each for each in own if is_controller(each.obj, self._plan.release.controller)), None)
        causes = restarts.causes(self.live, self.path, self._plan, self.recorded, documents)
        protected = tuple(dict.fromkeys((*map(kinds.CRD.ref, self.move_plan.operator.crds), *self.dropped())))
        hooks = self.hooks
        for_hooks = tuple(need.body for need in hooks.needs if need.body) if hooks else ()
        written = (*(each.ref("") for each in self.rendering.crds), *self.rendered.refs)
        written += tuple(map(Ref.of, (*for_hooks, *(hooks.objects if hooks else ()))))
        operator = self._succession(move)
        if move and operator and operator.stand_in and move.snapshot.strategy == "surge":
            move = move.model_copy(update={"to_stand_in": True})
        heirs = {Ref.of(self.controller): controller.ref(self.namespace)} if controller else {}
        found = move.snapshot.original if move else operator.resting if operator else None
        others, rolled = controllers.find(self.live, self.installed, self.rendered, heirs, found)
        return ReleaseSnapshot(
            path=(self._earlier.release.version, *(plan.release.version for plan in self.path)),
            asked=self.request.digest,
            chart=self._chart,
            release=self.release,
            controller=controller.ref(self.namespace) if controller else Ref.of(self.controller),
            protected=protected,
            crds={name_of(crd): spec_digest(crd) for crd in self._own_crds()},
            move=move,
            succession=operator,
            controllers=others,
            rolled=rolled,
            restart_causes=causes,
            restarts=restarts.exposed(self.live, causes),
            allow_restarts=self.request.allow_restarts,
            settings=tuple(f"{paths.joined(path)}={_spelled(value)}" for path, value in self.settings.items()),
            warnings=tuple(dict.fromkeys(self.values.warnings)),
            left_out=tuple(self._others_namespaces(move)),
            for_hooks=for_hooks,
            hooks=tuple(ref for ref, _ in hooks.runners) if hooks else (),
            inventory=inventory.outlined(self.live, written, protected),
        )

    def _others_namespaces(self, move: NestedMove | None) -> Iterator[Ref]:
        """Helm would refuse them, and in the release they would go with `helm uninstall`."""
        adopted = move and move.snapshot.moved.namespace_body
        for ref in (ref for ref in self.rendered.refs if ref.kind == kinds.NAMESPACE and not self.installed.same(ref)):
            found = self.live.get(ref)
            owners = [records.owner_of(each) for each in (found, adopted) if each and Ref.of(each) == ref]
            if found and (self.name, self.namespace) not in owners:
                yield ref

    def dropped(self) -> Iterator[Ref]:
        """The CRDs and Namespaces that Helm would delete."""
        for document in self.recorded:
            holds_others = document.obj.get("kind") in (kinds.CRD.name, kinds.NAMESPACE.name)
            if holds_others and not document_for(self.rendering.documents, document.ref(""), ""):
                yield document.ref("").kind.ref(document.ref("").name)

    def _own_crds(self) -> Iterator[Obj]:
        """A subchart's, such as the Gateway API's, may be another's: Helm skips a CRD that exists."""
        for name, subchart in self.rendering.subcharts.items():
            if not (found := self.live.get(kinds.CRD.ref(name))):
                continue
            entries = dig(found, "metadata", "managedFields", default=[])
            writers = {entry["manager"] for entry in entries if dig(entry, "fieldsV1", "f:spec", "f:versions") == {}}
            came_with_it = has_subchart(self.recorded, subchart) and writers <= {"helm", marks.FIELD_MANAGER}
            owner = records.owner_of(found)
            if subchart in ("", "".join(f"/charts/{key}" for key in self._under)) or (
                owner == (self.name, self.namespace) if owner else came_with_it
            ):
                yield found

    @property
    def _plan(self) -> ReleasePlan:
        return self.request.plan

    @property
    def _earlier(self) -> ReleasePlan:
        """That of the installed chart."""
        version = self.path[0].release.previous if self.path else self._plan.release.version
        return next(plan for plan in self.request.plans if plan.release.version == version)

    @property
    def _name(self) -> str:
        return self.move_plan.operator.name or "the operator"

    @cached_property
    def _deployments(self) -> tuple[list[Obj], list[Obj]]:
        return installed.deployments(self.live, self._plan)

    @cached_property
    def _operators(self) -> list[Obj]:
        return [each for each in self._deployments[1] if records.owner_of(each) == records.owner_of(self.controller)]

    @property
    def _under(self) -> paths.Path:
        return self.request.under

    def _settings(self, namespace: str | None) -> Settings:
        """What runs now counts for more than what the release's values say."""
        settings: dict[str, str | int] = {}
        bundled = self._plan.operator
        if self.operator:
            here, earlier = Ref.of(self.operator).namespace, self._earlier.operator
            chosen = earlier.namespace_value or here != earlier.namespace
            namespace = namespace or (here if chosen else None)
            if bundled.replicas_value:
                settings[bundled.replicas_value] = self.operator["spec"]["replicas"]
        if bundled.namespace_value and namespace:
            settings[bundled.namespace_value] = namespace
        for restart in (each for plan in self.path for each in plan.restarts):
            unset = restart.avoid and not self.values.is_set(self._under + paths.split(restart.avoid.value))
            if restart.avoid and unset and restarts.exposed(self.live, [restarts.cause_of(restart)]):
                settings[restart.avoid.value] = restart.avoid.text
        return self.values.pinned | {self._under + paths.split(key): value for key, value in settings.items()}

    @cached_property
    def _chart(self) -> Chart:
        return self._here(self.values.chart(self.settings))

    @cached_property
    def _unasked(self) -> Rendering:
        chart = self._here(self.values.unasked(self.settings if self.path else self._settings(None)))
        return self.rendering if chart == self._chart else self._rendered(chart)

    def _here(self, chart: Chart) -> Chart:
        return chart.model_copy(update={"release": self.name, "namespace": self.namespace})

    def _rendered(self, chart: Chart) -> Rendering:
        return render(self.helm, self.request.archive, chart)

    def _succession(self, move: NestedMove | None) -> Succession | None:
        if not (self.release and self.operator and self.successor):
            return None
        found = move.snapshot.original if move else side_of(self.live, self.move_plan.operator, self.operator)
        resting = move.snapshot.moved if move else found
        told = dig(self.successor.obj, "spec", "replicas", default=1)
        successor = self.successor.ref(self.namespace), told if self._plan.operator.replicas_value else resting.replicas
        manifests = self.recorded, self.rendering.documents
        return succession(self.live, self.move_plan, (found, resting), manifests, successor, self.namespace)


def _spelled(value: object) -> str:
    """A wrapper's value may be any text."""
    return str(value).lower() if isinstance(value, bool) else str(redacted(value))


def _release_name(controller: Obj) -> str:
    owner = records.owner_of(controller)
    return owner[0] if owner else labels_of(controller).get(_INSTANCE, Ref.of(controller).name)
