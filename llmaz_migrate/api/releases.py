"""Whether the release that the user named is the one in the cluster."""

from llmaz_migrate.catalog.release import release_plans
from llmaz_migrate.discovery import installed
from llmaz_migrate.errors import Refused
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import some


def require_namespace(live: Live, release: str | None, namespace: str) -> None:
    """Helm's --namespace says where the release is. It moves nothing."""
    plan = release_plans()[-1]
    owners = [(owner_of(each), Ref.of(each).namespace) for each in installed.deployments(live, plan)[0]]
    homes = {owner[1] if owner else here for owner, here in owners if not owner or release in (None, owner[0])}
    if homes != {namespace}:
        raise Refused(
            f"The release {release or f'of {plan.release.product}'} is in {some(sorted(homes)) or 'no namespace'}, "
            f"not in {namespace}.",
            "Correct --namespace, or leave it out. To choose where lws goes, give --to-namespace.",
        )
