"""Which Deployment is the operator."""

from fnmatch import fnmatchcase

from llmaz_migrate.model import kinds
from llmaz_migrate.model.images import Image
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, is_terminating, labels_of, name_of
from llmaz_migrate.model.pods import images_of, selects, template_of
from llmaz_migrate.operators.references import webhook_configs


def named(live: Live, pattern: str) -> list[Obj]:
    """The metadata of the Deployments whose name matches, in any namespace."""
    stubs = live.find(kinds.DEPLOYMENT, metadata_only=True)
    return [stub for stub in stubs if fnmatchcase(name_of(stub), pattern) and not is_terminating(stub)]


def like_the_one_in(live: Live, candidates: list[Ref], namespace: str) -> list[Ref]:
    """The Deployments with the same image repositories as the one in `namespace`. All of them, if none is there."""
    found = {ref: deployment for ref in candidates if (deployment := live.get(ref))}
    programs = {ref: {Image.parse(image).repository for image in images_of(found[ref])} for ref in found}
    wanted = [programs[ref] for ref in found if ref.namespace == namespace]
    return [ref for ref in found if not wanted or programs[ref] in wanted]


def services_for(live: Live, deployment: Obj) -> list[Obj]:
    labels = labels_of(template_of(deployment))
    services = live.find(kinds.SERVICE, deployment["metadata"]["namespace"])
    return [service for service in services if selects(service["spec"].get("selector") or {}, labels)]


def active_copy(live: Live, candidates: list[Ref]) -> Ref:
    """Of several copies, the one that the API server calls. A check reports the others."""

    def is_called(ref: Ref) -> bool:
        deployment = live.get(ref)
        services = [name_of(service) for service in services_for(live, deployment)] if deployment else []
        return any(webhook_configs(live, ref.namespace, services))

    return next(filter(is_called, candidates), candidates[0]) if len(candidates) > 1 else candidates[0]
