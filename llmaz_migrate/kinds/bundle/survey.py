"""Finding a product that bundles an operator. Its controller identifies it, so it needs no Helm release."""

from dataclasses import dataclass, replace

from packaging.version import Version

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.gitops.owners import owners_of
from llmaz_migrate.helm import flags, records, releases
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.kinds.bundle import product
from llmaz_migrate.kinds.bundle.operator import Operator
from llmaz_migrate.kinds.move.snapshot import MoveSnapshot
from llmaz_migrate.kinds.move.survey import side_of
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, known_version, path_between, products, release_plans
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.snapshot import Wrapping
from llmaz_migrate.kinds.upgrade.survey import Hints, Survey, desired_for
from llmaz_migrate.model import kinds
from llmaz_migrate.model.images import parse_version
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.model.words import some, suggest
from llmaz_migrate.operators.product import chart_version, is_controller
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.release.passwords.traces import INSTANCE
from llmaz_migrate.text import paths
from llmaz_migrate.values.release_values import Overrides, ValueRules


@dataclass(frozen=True)
class Bundle:
    """What is known of the product, beside its release."""

    survey: Survey
    operator: Operator
    controller: Obj
    foreign_operators: list[Ref]  # copies of the operator that somebody else installed

    @property
    def has_work(self) -> bool:
        """Within one version, true only if the user's values or post-renderer change the manifest."""
        survey, desired = self.survey, self.survey.desired
        if survey.applied or survey.request.needs_revision:
            return survey.has_work
        if survey.path or survey.installed.unfinished or not survey.installed.release:
            return bool(survey.path or survey.installed.unfinished)
        if desired.values.dropped() and flags.resets(desired.chart.flags):
            return True
        if not flags.post_renderer(desired.chart.flags):
            return desired.carried_over_rendering != desired.rendering
        old, new, carried_over = survey.installed.manifest, desired.manifest, desired.carried_over
        changed = (ref for ref in new.refs if new.obj(ref) != carried_over.obj(ref))
        is_dropped = (old.same(ref) and not new.same(ref) for ref in carried_over.refs)
        return any(not is_subset(new.obj(ref), old.obj(ref)) for ref in changed) or any(is_dropped)

    def require_namespace(self) -> None:
        request, successor = self.survey.request, self.operator.successor
        if successor and (asked := request.options.to_namespace) not in (None, successor.namespace):
            name = self.operator.plan.operator.name or "the operator"
            raise BadInput(
                f"--to-namespace is {asked}, but this chart puts {name} in {successor.namespace}.",
                "Leave it out, or take the other namespace out of your values."
                if request.plan.bundled.namespace_value
                else f"Leave it out: v{request.plan.number} has no value for that.",
            )

    def hints(self, move: MoveSnapshot | None) -> Hints:
        request, rendered, hints = self.survey.request, self.survey.desired.manifest, self.operator.hints(move)
        controller = request.plan.release.controller
        own = (ref for ref in rendered.of_kind(kinds.DEPLOYMENT) if is_controller(rendered.whole(ref), controller))
        successor = next(own, Ref.of(self.controller))
        command = f"llmaz-migrate values FILE --to v{self.survey.versions[-1]} --write"
        return replace(
            hints,
            wrapping=Wrapping(required=(successor,), workload_noun="model", values_command=command),
            successors={Ref.of(self.controller): successor, **hints.successors},
            own_folders=("", "".join(f"/charts/{key}" for key in request.under)),
        )


def recognized(request: Request) -> Request | None:
    """The request with the product's own plans, if the chart is such a product or has one as a subchart."""
    found = ((name, request.archive.chart.find(name)) for name, bundles in products().items() if bundles)
    name, place = next((each for each in found if each[1]), ("", None))
    if not place:
        return None
    plans, under, about = release_plans(name), place[0], place[1].metadata
    operator = product.move_plan_of(plans[-1]).operator.name
    subcharts = (each for each in about.get("dependencies") or [] if each.get("name") == operator)
    bundled = [parse_version(str(each.get("version"))) for each in subcharts]
    stated = str(about.get("appVersion") or "")
    target = product.corrected(parse_version(stated), bundled, plans)
    number = known_version(target or stated, plans)
    if not (plan := next((plan for plan in plans if plan.number == number), None)):
        raise BadInput(f"{request.chart.shown} has {name} v{number}, which no plan covers.", "Name a newer chart.")
    return replace(request, plan=plan, plans=plans, under=under)


def find(live: Live, helm: Helm, request: Request, release: str | None) -> Bundle:
    controllers, every = product.deployments(live, request.plan)
    controller = _chosen(controllers, request.product, Selection(release, request.options.namespace))
    own = [each for each in every if _installer(live, each) == _installer(live, controller)]
    operator, move_plan = next(iter(own), None), product.move_plan_of(request.plan)
    record = None if request.archive.objects else records.release_of(live, controller)
    namespace = (record or Ref.of(controller)).namespace
    summary = releases.ReleaseSummary(_release_name(controller), namespace, "deployed", request.product)
    installed = Installed(live, summary, request.product, record, known=list(filter(None, (controller, operator))))
    if request.archive.objects or (request.options.apply_objects and not record):
        # The chart may render the operator's objects under other names, or in another namespace.
        members = side_of(live, move_plan.operator, operator).members if operator else ()
        refs = [Ref.of(controller), *(each.ref for each in members if not each.stays)]
        installed = replace(installed, is_applied=True, members=refs)
        name = dig(installed.owner and installed.owner.helm, "releaseName") or summary.name
        installed = replace(installed, summary=replace(summary, name=str(name)))
    version, path = _path(installed, request, controller, own)
    versions = [path[0].release.previous, *(plan.release.version for plan in path)] if path else []
    versions = versions or [str(version)] * (version > request.plan.number) + [request.plan.release.version]
    # The oldest version has no plan of its own, and the next one's `by_hand` refuses it.
    previous = next((plan for plan in request.plans if plan.release.version == versions[0]), request.plans[0])
    desired = desired_for(installed, helm, request, path, _rules(installed, request, previous, controller, operator))
    survey = Survey(request, desired, version, tuple(versions), path)
    described = Operator(move_plan, operator, desired, bool(request.plan.bundled.replicas_value))
    return Bundle(survey, described, controller, [Ref.of(each) for each in every if each not in own])


def _chosen(controllers: list[Obj], name: str, selection: Selection) -> Obj:
    named = [each for each in controllers if selection.release in (None, _release_name(each))]
    found = [each for each in named if selection.namespace in (None, _release_namespace(each))]
    if named and not found:
        namespaces = some(sorted({*map(_release_namespace, named)}))
        raise Refused(
            f"The release {selection.release or f'of {name}'} is in {namespaces}, not in {selection.namespace}.",
            "Correct --namespace, or leave it out. To choose where lws goes, give --to-namespace.",
        )
    if not found:
        which = f"as the release {selection.release}" if selection.release else "in this cluster"
        if names := list(map(_release_name, controllers)):
            remedy = f"Its releases here are: {some(names)}. Correct --release, or leave it out."
            raise Refused(f"{name} is not installed {which}.{suggest(selection.release or '', names)}", remedy)
        raise Refused(f"{name} is not installed {which}.", "Check the context. To install it, add --install.")
    if len(found) > 1:
        raise Refused(f"{name} is installed as {some(map(_release_name, found))}.", "Choose with --release.")
    return found[0]


def _path(
    installed: Installed, request: Request, controller: Obj, operators: list[Obj]
) -> tuple[Version, list[ReleasePlan]]:
    """The image's version, and the plans after the chart's version: a newer image has not run their actions."""
    plans, target = request.plans, request.plan.number
    if not (version := product.installed_version(installed.live, plans, installed.name if installed.release else None)):
        raise Refused(
            f"Neither the image of {Ref.of(controller)} nor its labels show its version.",
            "Set the image's tag to the version that it was built from.",
        )
    if not request.chart.as_helm:
        path_between(version, target, plans)  # refuses a downgrade of the image too
    of_chart = product.corrected(chart_version(controller) or version, map(chart_version, operators), plans)
    is_downgrade = request.chart.as_helm and of_chart and of_chart > target
    return version, [] if is_downgrade else path_between(of_chart, target, plans)


def _rules(
    installed: Installed, request: Request, previous: ReleasePlan, controller: Obj, operator: Obj | None
) -> ValueRules:
    """The operator's live namespace and replicas take precedence over the release's values."""
    bundled, running = request.plan.bundled, {}
    if operator:
        running[bundled.replicas_value] = operator["spec"]["replicas"]
        here = Ref.of(operator).namespace
        if previous.bundled.namespace_value or here != previous.bundled.namespace:
            running[bundled.namespace_value] = here
    asked = {bundled.namespace_value: request.options.to_namespace} if request.options.to_namespace else {}
    as_running: Overrides = {request.under + paths.split(key): value for key, value in running.items() if key}
    by_option: Overrides = {request.under + paths.split(key): value for key, value in asked.items() if key}
    recorded = installed.manifest.refs.get(Ref.of(controller))
    was_under = recorded.subchart if recorded and recorded.source else request.under
    return ValueRules(was_under=was_under, as_running=as_running, by_option=by_option)


def _installer(live: Live, deployment: Obj) -> object:
    return records.owner_of(deployment) or {each.title for each in owners_of(live, [deployment])}


def _release_namespace(controller: Obj) -> str:
    owner = records.owner_of(controller)
    return owner[1] if owner else Ref.of(controller).namespace


def _release_name(controller: Obj) -> str:
    owner = records.owner_of(controller)
    return owner[0] if owner else labels_of(controller).get(INSTANCE, Ref.of(controller).name)
