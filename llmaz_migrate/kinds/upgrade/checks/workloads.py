"""What an upgrade does to the release's own pods, and to the workloads that its controllers manage."""

import json
import shlex

from packaging.version import Version

from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.words import counted, some


def restart_care(snapshot: UpgradeSnapshot) -> str:
    return f"First scale each single-replica {snapshot.workload_noun} to 2, or choose a quiet hour."


def restarts(survey: Survey) -> Findings:
    snapshot = survey.snapshot
    if not snapshot.restarts:
        return
    named = f"{counted(len(snapshot.restarts), snapshot.workload_noun)}: {some(each.ref for each in snapshot.restarts)}"
    due, care = {each.cause for each in snapshot.restarts}, restart_care(snapshot)
    if fixed := [Version(each.instead) for each in snapshot.restart_causes if each.instead and each.text in due]:
        care = f"Upgrade to version {max(fixed)} or later instead, which does not. Or: {care[0].lower()}{care[1:]}"
    if snapshot.options.allow_restarts:
        yield warning("restarts", f"This upgrade restarts {named}.", care)
    else:
        yield error("restarts", f"This upgrade restarts {named}.", f"{care} Then add --allow-restarts.")


def hand_overs(survey: Survey) -> Findings:
    yield from not_handed_over(survey.snapshot)
    yield from survey.controllers.harms if survey.installed.is_upgraded_by_run else ()


def not_handed_over(snapshot: UpgradeSnapshot) -> Findings:
    for why in snapshot.not_handed_over:
        yield warning("no-hand-over", why.strip(), "Remove the cause, or choose a quiet hour.")


def claims(survey: Survey) -> Findings:
    if stuck := [each for each in survey.snapshot.claims if each.obstacle]:
        first = stuck[0]
        patch = ["kubectl", "patch", "pvc", first.ref.name, "-n", first.ref.namespace, "-p", json.dumps(first.patch)]
        yield warning(
            "claim-not-expanded",
            f"Only new claims get the new size. Cannot expand {some(each.ref for each in stuck)}: {first.obstacle}.",
            f"Copy the data to a larger volume. Or remove that cause, and expand each: {shlex.join(patch)}",
        )


def guard(survey: Survey) -> Findings:
    yield from survey.trial.findings() if survey.trial else ()
