"""The Snapshot of an upgrade of a product that bundles an operator, as llmaz does lws. It needs no Helm record."""

from functools import cached_property

from packaging.version import Version

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, records
from llmaz_migrate.helm.records import release_of
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.upgrade import installed
from llmaz_migrate.kinds.upgrade.operator_survey import OperatorSurvey
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, path_between
from llmaz_migrate.kinds.upgrade.release_values import Settings
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove, Succession
from llmaz_migrate.kinds.upgrade.survey import MoveTo
from llmaz_migrate.model import kinds
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, labels_of
from llmaz_migrate.model.words import some, suggest
from llmaz_migrate.operators import gitops
from llmaz_migrate.operators.installation import Side
from llmaz_migrate.operators.product import chart_version, is_controller
from llmaz_migrate.text import paths

_INSTANCE = "app.kubernetes.io/instance"


class BundleSurvey(OperatorSurvey):
    @cached_property
    def controller(self) -> Obj:
        product = self._plan.release.product
        found = [each for each in self._deployments[0] if self.release_name in (None, release_name(each))]
        homes = {_home(each) for each in found}
        if self.request.namespace and found and self.request.namespace not in homes:
            raise Refused(
                f"The release {self.release_name or f'of {product}'} is in {some(sorted(homes))}, "
                f"not in {self.request.namespace}.",
                "Correct --namespace, or leave it out. To choose where lws goes, give --to-namespace.",
            )
        found = [each for each in found if self.request.namespace in (None, _home(each))]
        if not found:
            which = f"as the release {self.release_name}" if self.release_name else "in this cluster"
            if names := [release_name(each) for each in self._deployments[0]]:
                remedy = f"Its releases here are: {some(names)}. Correct --release, or leave it out."
                raise Refused(f"{product} is not installed {which}.{suggest(self.release_name or '', names)}", remedy)
            raise Refused(f"{product} is not installed {which}.", "Check the context. To install it, use Helm.")
        if len(found) > 1:
            raise Refused(f"{product} is installed as {some(map(release_name, found))}.", "Choose with --release.")
        return found[0]

    @cached_property
    def release(self) -> ReleaseMark | None:
        return release_of(self.live, self.controller)

    @property
    def name(self) -> str:
        return release_name(self.controller)

    @property
    def namespace(self) -> str:
        return self.release.namespace if self.release else Ref.of(self.controller).namespace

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

    @property
    def versions(self) -> tuple[str, ...]:
        return (self._earlier.release.version, *(plan.release.version for plan in self.path))

    @property
    def managed(self) -> list[Obj]:
        return list(filter(None, (self.controller, self.operator)))

    @property
    def has_work(self) -> bool:
        """Within one version, only if what the user gave makes the chart render something else."""
        if self.path or not self.release:
            return bool(self.path)
        if self.values.dropped(self.settings) and flags.resets(self._chart.flags):
            return True
        if not flags.post_renderer(self._chart.flags):
            return self._unasked != self.rendering
        old, new = self.installed, self.rendered
        changed = (ref for ref in new.refs if new.obj(ref) != self.unasked.obj(self.unasked.same(ref)))
        return any(not says_no_more(new.obj(ref), old.obj(old.same(ref))) for ref in changed) or any(
            old.same(ref) and not new.same(ref) for ref in self.unasked.refs
        )

    @property
    def _was_under(self) -> paths.Path:
        own = (each for each in self.recorded if each.source and each.is_for(Ref.of(self.controller), self.namespace))
        return next((each.subchart for each in own), self.request.under)

    @property
    def _own_folders(self) -> tuple[str, ...]:
        return "", "".join(f"/charts/{key}" for key in self.request.under)

    @property
    def _heirs(self) -> dict[Ref, Ref]:
        return {Ref.of(self.controller): self._new_controller} | super()._heirs

    @property
    def _new_controller(self) -> Ref:
        own = (each for each in self.rendering.documents if each.obj["kind"] == kinds.DEPLOYMENT.name)
        rendered = (each.ref(self.namespace) for each in own if is_controller(each.obj, self._plan.release.controller))
        return next(rendered, Ref.of(self.controller))

    @property
    def _chart_sets_replicas(self) -> bool:
        return bool(self._plan.bundled.replicas_value)

    def _operator_plan(self, move_to: MoveTo) -> tuple[NestedMove | None, Succession | None, Side | None]:
        wanted = self.successor.ref(self.namespace).namespace if self.successor else None
        if wanted and self.request.to_namespace not in (None, wanted):
            name = self.move_plan.operator.name or "the operator"
            raise BadInput(
                f"--to-namespace is {self.request.to_namespace}, but this chart puts {name} in {wanted}.",
                "Leave it out, or take the other namespace out of your values."
                if self._plan.bundled.namespace_value
                else f"Leave it out: v{self._plan.number} has no value for that.",
            )
        return super()._operator_plan(move_to)

    def _settings(self, namespace: str | None) -> Settings:
        """What runs now counts for more than what the release's values say."""
        settings: dict[str, str | int] = {}
        bundled = self._plan.bundled
        if self.operator:
            here, earlier = Ref.of(self.operator).namespace, self._earlier.bundled
            chosen = earlier.namespace_value or here != earlier.namespace
            namespace = namespace or (here if chosen else None)
            if bundled.replicas_value:
                settings[bundled.replicas_value] = self.operator["spec"]["replicas"]
        if bundled.namespace_value and namespace:
            settings[bundled.namespace_value] = namespace
        under = self.request.under
        return super()._settings(namespace) | {under + paths.split(key): value for key, value in settings.items()}

    @property
    def _earlier(self) -> ReleasePlan:
        """That of the installed chart."""
        version = self.path[0].release.previous if self.path else self._plan.release.version
        return next(plan for plan in self.request.plans if plan.release.version == version)

    @cached_property
    def _deployments(self) -> tuple[list[Obj], list[Obj]]:
        return installed.deployments(self.live, self._plan)

    @cached_property
    def _operators(self) -> list[Obj]:
        def installer(deployment: Obj) -> object:
            return records.owner_of(deployment) or {each.title for each in gitops.owners(self.live, [deployment])}

        return [each for each in self._deployments[1] if installer(each) == installer(self.controller)]


def _home(controller: Obj) -> str:
    owner = records.owner_of(controller)
    return owner[1] if owner else Ref.of(controller).namespace


def release_name(controller: Obj) -> str:
    owner = records.owner_of(controller)
    return owner[0] if owner else labels_of(controller).get(_INSTANCE, Ref.of(controller).name)
