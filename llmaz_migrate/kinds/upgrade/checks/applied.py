"""The checks for an upgrade with no release record."""

from llmaz_migrate.gitops import sync_hooks
from llmaz_migrate.gitops.owners import owners_of
from llmaz_migrate.helm import records
from llmaz_migrate.helm.hooks import pod_template
from llmaz_migrate.kinds.upgrade.survey import Survey
from llmaz_migrate.model import kinds
from llmaz_migrate.model.findings import Findings, error, warning
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.model.words import some


def check(survey: Survey) -> Findings:
    if not (applied := survey.applied):
        return
    live, ours = survey.live, set(owners_of(survey.live, survey.installed.managed))
    for found in filter(None, map(live.get, survey.diff.old.refs)):
        release = records.release_of(live, found)
        others = [each.title for each in owners_of(live, [found]) if each not in ours]
        if (release or others) and found["kind"] != kinds.NAMESPACE.name:
            yield error(
                "object-in-the-way",
                f"{Ref.of(found)} belongs to {f'the Helm release {release.name}' if release else others[0]}.",
                "Upgrade that with its chart, or remove the object from these manifests.",
            )
    for why in dict.fromkeys(applied.not_pruned.values()):
        refs = [ref for ref, its in applied.not_pruned.items() if its == why]
        yield warning(
            "not-pruned",
            f"Not in the new version, and not deleted, since {why}: {some(refs, 50)}.",
            "Afterwards, delete what you no longer need.",
        )
    if strays := applied.strays():
        yield warning(
            "not-pruned",
            f"The new version lacks {some(strays, 50)}. They stay, since they may not be the previous version's.",
            "Afterwards, delete those that belonged to the previous version.",
        )
    hooks = (each for each in sync_hooks.in_sync(survey.desired.rendering.hooks) if pod_template(each.obj))
    if named := [Ref.of(each.obj) for each in hooks]:
        git = survey.snapshot.owners.git
        later = "The command that resumes the Application starts a sync, which runs them."
        yield warning(
            "hook-skipped",
            f"Without Helm, this run starts none of the chart's hooks: {some(named)}.",
            f"{later if git and git.operation else 'Apply them afterwards.'} "
            "If the controller cannot start without one, run that first.",
        )
