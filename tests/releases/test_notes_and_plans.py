"""What needs no cluster: a note from two charts, and a user's own plans."""

import os
import shutil

import pytest
import yaml

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import binaries
from tests.releases.scenarios import FIRST, SECOND, SIZED, chart, crd, folder_of, patch, plans, settings
from tests.support import forked

OFF = {"create": False}


def tool(*words, expect=0):
    path = f"{binaries.helm(3).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "KUBECONFIG": "/nonexistent"}
    done = forked.completed(words, environment)
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done.stdout + done.stderr


def note(old, new, *more, expect=4):
    return tool("runbook", "--from-chart", old, "--to-chart", new, "--check", *more, expect=expect)


def test_a_crd_that_leaves_the_templates_fails_the_check_and_a_harmless_change_does_not():
    first = chart("1.0.0", crd("Order", "v1"))
    assert "annotate --overwrite crd orders.shop.example.com" in note(first, chart("2.0.0", crds=[crd("Order", "v1")]))
    harmless = chart("2.0.0", crd("Order", "v1", "v2"), settings("more"))
    assert note(first, harmless, expect=0).startswith("# Action Required: unknown")
    assert note(first, harmless, plans(), expect=0).startswith("# Action Required: none")


def test_a_note_takes_values_and_has_a_subcharts_crds_and_the_new_notes(tmp_path):
    def version(number, fields, notes):
        named = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ required "Name it!" .Values.name }}'
        folder = chart(number, named)
        about = {"apiVersion": "v2", "name": "shop", "version": number}
        uses = {"name": "kinds", "alias": "api", "version": "1.0.0", "condition": "api.enabled"}
        (folder / "Chart.yaml").write_text(yaml.dump(about | {"dependencies": [uses]}))
        (folder / "values.yaml").write_text("api: {enabled: false}")
        (folder / "templates/NOTES.txt").write_text("Shop {{ .Chart.Version }} runs.\n\n" + notes)
        shutil.copytree(chart("1.0.0", crds=[crd("Order", "v1", fields=fields)], name="kinds"), folder / "charts/kinds")
        return folder

    old = version("1.0.0", SIZED, "")
    new = version("1.1.0", SIZED | {"more": {"type": "string"}}, "Log in with {{ .Values.password }} today.")
    said = note(old, new, expect=0)
    assert "have a placeholder" in said and "Log in with" in said and "runs." not in said

    (values := tmp_path / "values.yaml").write_bytes("api:\r\n  enabled: true\r\n".encode("utf-8-sig"))
    said = note(old, new, "-f", values, "--set=name=a,password=sesame")
    assert "--filename=shop/charts/kinds/crds/" in said and "placeholder" not in said and "sesame" not in said


def test_the_note_has_versions_immutable_fields_and_the_plans_words():
    said = note(FIRST, SECOND, plans(after=[{"tell": "Warn the <cashiers>."}]))
    for words in (
        "no version in common",
        "now stores v1",
        "spec.colour is removed",
        "spec.serviceName",
        "roleRef",
        r"\<cashiers\>",
    ):
        assert words in said


def test_a_draft_is_a_plan_whose_renames_the_values_command_uses(tmp_path):
    first = chart("1.0.0", values={"image": {"tag": "a"}, "gone": 1, "metrics": True, "rbac": OFF, "replicas": 1})
    second = chart(
        "2.0.0", values={"manager": {"tag": "a", "replicas": 1}, "hook": {"replicas": 1} | OFF, "metrics": False}
    )
    (folder := tmp_path / "plans").mkdir()
    note(first, second, "--draft", draft := folder / "next.yaml")
    assert yaml.safe_load(draft.read_text())["values"] == {
        "renames": [{"old": "image.tag", "new": "manager.tag"}, {"old": "replicas", "new": "manager.replicas"}],
        "dropped": ["gone", "rbac.create"],
        "flipped": [{"key": "metrics", "was": True}],
    }
    assert "exists already" in note(first, second, "--draft", draft, expect=2)
    (values := tmp_path / "values.yaml").write_text("image:\n  tag: b\n")
    tool("values", values, "--chart=shop", "--to=2.1.0", "--write", "--plans", folder)
    assert yaml.safe_load(values.read_text()) == {"manager": {"tag": "b"}}


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (
            {"delete": {"api_version": kinds.CRD.api_version, "kind": kinds.CRD.name, "name": "a"}, "why": "a"},
            "never deleted",
        ),
        ({"delete": {"api_version": "v1", "kind": "Secret"}, "why": "a"}, "needs `name` or `labels`"),
        (patch(rename=[{"old": "b", "new": "c"}, {"old": "a", "new": "b"}]), "writes b and renames it"),
        (patch(rename=[{"old": "b", "new": "c"}], set={"b": 1}), "writes b and renames it"),
        (patch(set={"stringData": {"a": "b"}}), "stringData cannot be read back"),
        (patch(set={"spec.size": 1}), "spec.size is no field"),
        (patch(set={"a": 1}, where={"spec.size": 1}), "spec.size is no field"),
        ({"tel": "a"}, "Did you mean 'tell'?"),
    ],
)
def test_a_faulty_plan_in_the_folder_is_named_with_its_line(action, cause):
    said = tool("list", plans(before=[action]), expect=2)
    assert "plan.yaml:1" in said and cause in said


def test_a_folder_with_no_plan_is_refused():
    assert "has no .yaml file" in tool("list", "--plans", folder_of({}), expect=2)


def test_a_plan_may_spell_out_that_it_has_no_operator():
    first, second = chart("1.0.0"), chart("2.0.0")
    assert "Act now" in note(first, second, plans(operator=None, after=[{"tell": "Act now."}]))
