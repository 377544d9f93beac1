"""Which version runs. Charts and labels can be wrong; the pods' images are what counts."""

import re

from packaging.version import Version

from llmaz_migrate.model.images import Image
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.pods import live_pods, template_of
from llmaz_migrate.operators.copies import main_container


def parse_version(tag: str) -> Version | None:
    """`v0.5.0`, also with a suffix such as `-fips`. Not a date or a build number."""
    match = re.fullmatch(r"v?(\d{1,3}\.\d+(?:\.\d+)?)([-+_].*)?", tag)
    return Version(match[1]) if match else None


def running_versions(live: Live, deployment: Obj, container: str | None) -> dict[str, Version | None]:
    """By image. With no pod, the one that the next pod would run."""
    pods = live_pods(live, Ref.of(deployment)) or [template_of(deployment)]
    images = (main_container(pod["spec"], container)["image"] for pod in pods)
    return {image: parse_version(Image.parse(image).tag) for image in images}
