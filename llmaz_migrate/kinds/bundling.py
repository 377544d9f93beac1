"""Whether an operator was installed as part of the product."""

from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.gitops.owners import owners_of
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.operators.deployments import named
from llmaz_migrate.operators.product import is_controller, latest_release


def operators(live: Live, move: Plan) -> list[Obj]:
    """The metadata of the Deployments that a plan of the kind `move` is for."""
    return named(live, dig(move.model_dump(), "operator", "deployment", default=""))


def is_bundled(live: Live, move: Plan, selection: Selection) -> bool:
    """The operator and the product's controller have the same Helm release or GitOps owner, or neither has any."""
    stubs, product = live.find(kinds.DEPLOYMENT, metadata_only=True), latest_release().controller
    controllers = [each for each in stubs if is_controller(each, product)]
    return any(_same_owner(live, one, other, selection) for one in operators(live, move) for other in controllers)


def _same_owner(live: Live, operator: Obj, controller: Obj, selection: Selection) -> bool:
    if release := owner_of(operator) or owner_of(controller):
        return owner_of(operator) == owner_of(controller) and selection.has(release)
    ones, others = ({each.title for each in owners_of(live, [obj])} for obj in (operator, controller))
    return not (ones and others and ones.isdisjoint(others))
