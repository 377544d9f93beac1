import re
import shlex
import sys

import pytest
import typer

from llmaz_migrate import api
from llmaz_migrate.cli.app import app
from tests.docs.generated import ROOT
from tests.docs.pages import PAGES, blocks

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@each_page
def test_every_command_shown_exists_with_its_flags(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"^llmaz-migrate (\w.*)", script, re.MULTILINE):
        name, *words = shlex.split(re.split(r" (?:\||--|>) ", line)[0], comments=True)
        name += " upgrade" * (name == "job" and words[:1] == ["upgrade"])
        flags = {flag for option in COMMANDS[name].params for flag in option.opts}
        assert {word.partition("=")[0] for word in words if word.startswith("-")} <= flags, line


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []


def test_every_public_name_is_documented():
    page = (ROOT / "docs/python-api.md").read_text()
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


@pytest.mark.slow
def test_the_plan_authors_example_works_as_written(cluster, tmp_path):
    (plan,), (script,) = blocks("docs/plans.md", "yaml"), blocks("docs/plans.md", "sh")
    (tmp_path / "our-lws.yaml").write_text(plan)

    with cluster.witness() as seen:
        said = cluster.run("sh", "-ec", f'cd "$0"; PATH={shlex.quote(sys.prefix)}/bin:$PATH\n{script}', tmp_path).stdout

    assert "Point the dashboards at gpu-platform." in said
    assert "Move lws back from gpu-platform to lws-system" in said
    assert seen.harm == []


def test_the_python_example_works_as_written(cluster):
    (program,) = blocks("docs/python-api.md", "python")

    lines = cluster.run(sys.executable, "-c", program).stdout.splitlines()

    assert [line for line in lines if line in ("applied", "rolled back")] == ["applied", "rolled back"]
    assert sum(line.startswith("switch-leases took") for line in lines) == 2
