"""The product that an operator comes with, and which Deployment is its controller."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from packaging.version import Version
from pydantic import Field

from llmaz_migrate.catalog import loader
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.images import Image, parse_version
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, labels_of, name_of
from llmaz_migrate.model.pods import selects, template_of
from llmaz_migrate.operators.copies import main_container

VersionText = Annotated[str, Field(pattern=r"^\d+\.\d+\.\d+$")]


class Controller(Frozen):
    """The product's own Deployment, whose image tag gives the installed version."""

    deployment: str
    """Its name, where `*` stands for any text."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Labels that identify it under any other name."""
    container: str | None = None


class Release(Frozen):
    product: str
    """The chart's name."""
    version: VersionText
    previous: VersionText = "0.0.0"
    """The release before this one."""
    numbered_by: Literal["chart", "app"] = "chart"
    """Whether `version` is the chart's `version` or its `appVersion`. With `controller`, it is that image's."""
    chart: str = "CHART"
    """The chart, as `helm upgrade` names it."""
    chart_version: VersionText | None = None
    """If it differs from `version`."""
    controller: Controller = Field(default_factory=lambda: Controller(deployment=""))
    """Only for a plan that has `operator`."""


_VERSION_LABEL = "app.kubernetes.io/version"


def latest_release() -> Release:
    """The newest release of llmaz that has a plan."""
    plans = (document.data["release"] for document in loader.of_kind("release"))
    releases = (Release.model_validate(each) for each in plans if each["product"] == loader.DEFAULT_PRODUCT)
    return max(releases, key=lambda release: Version(release.version))


def is_controller(deployment: Obj, controller: Controller) -> bool:
    return fnmatchcase(name_of(deployment), controller.deployment) or selects(controller.labels, labels_of(deployment))


def bundled_with(live: Live, operator: Obj) -> dict[str, str]:
    """The product, if the operator's Helm release holds it too, with its version if its labels have one."""
    release, owner = latest_release(), owner_of(operator)
    for stub in live.find(kinds.DEPLOYMENT, metadata_only=True) if owner else ():
        if owner_of(stub) == owner and is_controller(stub, release.controller):
            return {release.product: str(chart_version(stub) or "")}
    return {}


def image_version(deployment: Obj, container: str | None) -> Version | None:
    return parse_version(Image.parse(main_container(template_of(deployment)["spec"], container)["image"]).tag)


def chart_version(deployment: Obj) -> Version | None:
    """The product's version, as the chart that rendered it says."""
    return parse_version(str(labels_of(deployment).get(_VERSION_LABEL, "")))
