"""Whether the plan is for the version that runs."""

from packaging.specifiers import SpecifierSet

from llmaz_migrate.kinds.move.checks.subject import Subject
from llmaz_migrate.model.findings import Findings, error
from llmaz_migrate.operators.versions import parse_version, running_versions


def check(subject: Subject) -> Findings:
    name = subject.snapshot.operator
    if not (wanted := subject.plan.applies_to.get(name)):
        return
    stated = parse_version(str(subject.parameters.get("operator-version", "")))
    running = running_versions(subject.live, subject.snapshot.original.controller, subject.plan.operator.container)
    for image, seen in running.items():
        version = seen or stated
        if version is None:
            yield error(
                "unknown-version",
                f"The image {image} does not tell which version of {name} it is.",
                "State it: --set operator-version=VERSION",
            )
        elif not SpecifierSet(wanted).contains(version, prereleases=True):
            yield error(
                "unsupported-version",
                f"{name} {version} is running, and this plan is for {wanted}.",
                f"Upgrade {name} first.",
            )
