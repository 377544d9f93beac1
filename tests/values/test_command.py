import codecs
import json
import socket

import pytest
from typer.testing import CliRunner

from llmaz_migrate.cli.app import app

BEFORE = "# é\r\nprometheus:\r\n  enable: false # off\r\n"
AFTER = BEFORE.replace("enable", "enabled")


@pytest.fixture
def command(tmp_path):
    def run(*words, expect=0):
        nowhere = {"KUBECONFIG": str(tmp_path / "kubeconfig"), "KUBERNETES_SERVICE_HOST": None}
        result = CliRunner().invoke(app, [str(word) for word in words], env=nowhere, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result.output

    return run


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be"), (b"", "utf-16-le")],
)
def test_a_file_is_written_only_when_asked_and_as_it_was_saved(command, tmp_path, mark, encoding):
    file, link = tmp_path / "values.yaml", tmp_path / "link.yaml"
    file.write_bytes(mark + BEFORE.encode(encoding))
    file.chmod(0o640)
    link.symlink_to(file)

    assert "-  enable: false # off\n+  enabled: false # off\n" in command("values", link, "--to", "v0.1.3")
    assert file.read_bytes() == mark + BEFORE.encode(encoding)

    command("values", link, "--to", "v0.1.3", "--write")
    assert file.read_bytes() == mark + AFTER.encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [link, file] and link.is_symlink()
    again = json.loads(command("values", link, "--to", "0.1.3", "--write", "-o", "json"))
    assert (again["changed"], again["written"]) == (False, False)


def test_a_file_that_is_older_than_the_stated_release_is_renamed_too(command, tmp_path):
    (file := tmp_path / "values.yaml").write_text("prometheus: {enable: false}\n")
    assert "Warning" not in command("values", file, "--from", "v0.1.3", "--to", "v0.1.4", "--write")
    assert file.read_text() == "prometheus: {enabled: false}\n"


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_secret_on_a_changed_line_is_not_shown(command, tmp_path, output):
    file = tmp_path / "values.yaml"
    file.write_text("{prometheus: {enable: false}, a: hunter2, pin: 24680, b: [hunter2]} # password: hunter2\n")
    said = command("values", file, "--to", "v0.1.4", "-o", output)
    assert "+{prometheus: {enabled: false}, a: (hidden)" in said
    assert "hunter2" not in said and "24680" not in said


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a: 1\n", ("--to", "v9"), "no plan for the version 'v9'"),
        ("a: 1\n", ("--to", "v0.1.2", "--from", "v0.1.3"), "a downgrade is not supported"),
        ("- a\n", ("--to", "v0.1.3"), "values.yaml:1: a values file is a mapping"),
        ("a: 1\n---\nb: 1\n", ("--to", "v0.1.3"), "values.yaml:3: a second YAML document"),
        ("a:\n\tb: 1\n", ("--to", "v0.1.3"), "Indent with spaces"),
    ],
)
def test_bad_input_gets_its_cause_and_no_write(command, tmp_path, text, flags, cause):
    (file := tmp_path / "values.yaml").write_text(text)
    assert cause in command("values", file, *flags, "--write", expect=2)
    assert file.read_text() == text


def test_plans_are_listed_with_no_cluster_or_a_silent_one(command, tmp_path):
    said = command("list")
    assert "move-lws" in said and "No cluster is configured" in said

    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f"https://127.0.0.1:{silent.getsockname()[1]}"
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": {}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        listed = json.loads(command("list", "--timeout", "0.5", "-o", "json"))
    assert listed["unknown_because"] == f"{server} did not answer in time."
    assert {plan["state"] for plan in listed["plans"]} == {"unknown"}
