"""The product's controller and its operator in a cluster, and which version of the product that is."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from packaging.version import Version

from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.loader import DEFAULT_PRODUCT
from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.kinds.move.plan import MovePlan
from llmaz_migrate.kinds.upgrade.plan import ReleasePlan, release_plans
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, is_terminating, name_of
from llmaz_migrate.model.subject import ReleaseName
from llmaz_migrate.operators.product import chart_version, image_version, is_controller


def move_plan_of(plan: ReleasePlan) -> MovePlan:
    if not isinstance(move := loader.load(plan.bundled.plan), MovePlan):
        raise BadInput(f"{plan.name}: operator.plan must name a plan of the kind move.", "Correct the plan.")
    return move


def is_operator(deployment: Obj, move: MovePlan) -> bool:
    return fnmatchcase(name_of(deployment), move.operator.deployment or "")


def deployments(live: Live, plan: ReleasePlan) -> tuple[list[Obj], list[Obj]]:
    """The product's controllers, and the copies of its operator."""
    stubs = [stub for stub in live.find(kinds.DEPLOYMENT, metadata_only=True) if not is_terminating(stub)]
    move = move_plan_of(plan)
    controllers = (live.get(Ref.of(stub)) for stub in stubs if is_controller(stub, plan.release.controller))
    operators = (live.get(Ref.of(stub)) for stub in stubs if is_operator(stub, move))
    return list(filter(None, controllers)), list(filter(None, operators))


def releases_of(live: Live, plan: ReleasePlan) -> list[ReleaseName]:
    return sorted({owner for found in deployments(live, plan)[0] if (owner := owner_of(found))})


def installed_version(live: Live, plans: Sequence[ReleasePlan], release: str | None = None) -> Version | None:
    """None if the product is absent, or its version is unknown. `release` chooses among Helm releases."""
    controllers, operators = deployments(live, plans[-1])
    chosen = next((found for found in controllers if release in (None, (owner_of(found) or [None])[0])), None)
    if not chosen:
        return None
    stated = image_version(chosen, plans[-1].release.controller.container) or chart_version(chosen)
    bundled = [found for found in operators if owner_of(chosen) and owner_of(found) == owner_of(chosen)]
    return corrected(stated, map(chart_version, bundled), plans)


def versions(live: Live, release: str | None) -> dict[str, Version]:
    """The installed versions of the product and of its operator."""
    plans = release_plans(DEFAULT_PRODUCT)
    latest, operator = plans[-1], move_plan_of(plans[-1]).operator
    found = {latest.release.product: installed_version(live, plans, release)}
    for deployment in deployments(live, latest)[1][:1]:
        found[operator.name or latest.bundled.plan] = image_version(deployment, operator.container)
    return {product: version for product, version in found.items() if version}


def corrected(
    stated: Version | None, operator_versions: Iterable[Version | None], plans: Sequence[ReleasePlan]
) -> Version | None:
    """A chart from a Git tag may still have the previous version's number. Its operator's version reveals that."""
    plan = next((plan for plan in plans if plan.number == stated), None)
    successor = next((each for each in plans if Version(each.release.previous) == stated), None)
    if not (plan and successor) or plan.bundled.version == successor.bundled.version:
        return stated
    return successor.number if Version(successor.bundled.version) in operator_versions else stated
