import json
import re
import shlex

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from llmaz_migrate.cli.app import app
from llmaz_migrate.kinds.upgrade.plan import release_plans


def runbook(*arguments, expect=0):
    done = CliRunner().invoke(app, ["runbook", *arguments], env={"KUBECONFIG": "/nonexistent"})
    assert done.exit_code == expect, done.output
    return done.output


def test_a_note_over_two_releases_has_the_dangers_of_both_and_protects_the_crd_first():
    page = runbook("--from", "v0.1.2", "--to", "v0.1.4")

    to_run, never = page.partition("## What to run")[2], page.partition("## What never to run")[2]
    assert re.findall(r"```sh\n(.*)", to_run)[:2] == [
        "kubectl annotate --overwrite crd leaderworkersets.leaderworkerset.x-k8s.io helm.sh/resource-policy=keep",
        "llmaz-migrate upgrade oci://registry-1.docker.io/inftyai/llmaz --version 0.0.10",
    ]
    assert all(danger in never for danger in ("--reuse-values", "helm rollback", "the old chart again"))
    assert "lws moves from lws-system" in page and "each Playground" in page
    assert json.loads(runbook("--from", "v0.1.2", "--to", "v0.1.4", "-o", "json"))["markdown"] == page


@pytest.mark.parametrize("plan", release_plans("llmaz"), ids=lambda plan: plan.name)
def test_every_note_has_a_command_and_the_tool_accepts_its_own(plan):
    page = runbook("--to", f"v{plan.number}")

    assert "${" not in page and "```sh" in page.partition("## What to run")[2]
    for line in re.findall(r"(?m)^llmaz-migrate (.*)", page):
        name, *arguments = shlex.split(line)
        get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize(
    "arguments",
    [("--to", "v9"), ("--from", "$(x)"), ("--from", "v0.1.4", "--to", "v0.1.2"), ("move-lws", "--to", "v0.1.4")],
)
def test_versions_that_make_no_note_are_bad_input(arguments):
    assert runbook(*arguments, expect=2).startswith("Error: ")
