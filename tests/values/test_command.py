import codecs
import json
import os
import socket
from unittest.mock import Mock

import pytest

from llmaz_migrate.text.reader import parse

BEFORE = "# é\r\nprometheus:\r\n  enable: false # off\r\n"
AFTER = BEFORE.replace("enable", "enabled")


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


@pytest.mark.parametrize(
    "words",
    [
        ("values", "f.yaml", "--to", "0.0.9"),
        ("values", "f.yaml", "--from", "0.0.9", "--to", "v0.1.4"),
        ("runbook", "--to", "0.0.9"),
        ("runbook", "--from", "0.0.9"),
    ],
)
def test_a_number_that_a_chart_and_a_release_share_gets_both_readings(command, words):
    said = " ".join(command(*words, expect=2).split())
    assert "0.0.9 can mean llmaz v0.0.9, or the chart 0.0.9, which installs llmaz v0.1.3." in said


@pytest.mark.parametrize(("chart", "release"), [("0.0.8", "v0.1.2"), ("0.0.10", "v0.1.4"), ("v0.0.10", "v0.1.4")])
def test_a_charts_number_gets_the_release_to_type(command, chart, release):
    assert f"Give llmaz's version: {release}" in command("runbook", "--to", chart, expect=2)


@pytest.mark.parametrize(("start", "end"), [("v0.0.9", "v0.1.4"), ("0.0.9", "0.1.2")])
def test_a_number_with_one_reading_is_taken(command, tmp_path, start, end):
    (file := tmp_path / "values.yaml").write_text("backendRuntime: {install: false}\n")
    answer = json.loads(command("values", file, "--from", start, "--to", end, "-o", "json"))
    assert (answer["from_version"], answer["changed"]) == ("0.0.9", True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner_and_group(command, tmp_path):
    (file := tmp_path / "values.yaml").write_bytes(BEFORE.encode())
    os.chown(file, 1234, 5678)
    command("values", file, "--to", "v0.1.3", "--write")
    assert (file.stat().st_uid, file.stat().st_gid, file.read_bytes()) == (1234, 5678, AFTER.encode())


def test_a_file_that_cannot_be_given_back_to_its_owner_is_written_in_place(command, tmp_path, monkeypatch):
    (file := tmp_path / "values.yaml").write_bytes(BEFORE.encode())
    inode = file.stat().st_ino
    monkeypatch.setattr(os, "fchown", Mock(side_effect=PermissionError))
    command("values", file, "--to", "v0.1.3", "--write")
    assert (file.stat().st_ino, file.read_bytes(), [*tmp_path.iterdir()]) == (inode, AFTER.encode(), [file])


def test_a_hard_link_sees_the_change(command, tmp_path):
    (file := tmp_path / "values.yaml").write_bytes(BEFORE.encode())
    (link := tmp_path / "link.yaml").hardlink_to(file)
    command("values", file, "--to", "v0.1.3", "--write")
    assert link.read_bytes() == AFTER.encode()


def test_a_read_only_file_is_refused(command, tmp_path):
    (file := tmp_path / "values.yaml").write_bytes(BEFORE.encode())
    file.chmod(0o444)
    assert "read-only" in command("values", file, "--to", "v0.1.3", "--write", expect=2)
    assert file.read_bytes() == BEFORE.encode()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("  enable:\u00a0false\n  other: 1", "no-break space (U+00A0) in column 10"),
        ("  enable:\u202ffalse\n  other: 1", "narrow no-break space (U+202F) in column 10"),
        ("  enable\uff1a false\n  other: 1", "fullwidth colon (U+FF1A) in column 9"),
        ("  enable:\u200b false\n  other: 1", "zero width space (U+200B) in column 10"),
    ],
)
def test_a_look_alike_that_breaks_the_file_is_named_with_its_own_line(command, tmp_path, line, cause):
    (file := tmp_path / "values.yaml").write_text(f"prometheus:\n{line}\n")
    said = " ".join(command("values", file, "--to", "v0.1.3", expect=2).split())
    assert f":2: the {cause}" in said and ":3:" not in said


@pytest.mark.parametrize(
    "line", ["  enable:\u00a0false", "\u00a0\u00a0enable: false", "  enable: false\u00a0", "  enable: \u201cno\u201d"]
)
def test_a_look_alike_that_changes_the_meaning_gets_a_warning(command, tmp_path, line):
    (file := tmp_path / "values.yaml").write_text(f"prometheus:\n{line}\n")
    warnings = json.loads(command("values", file, "--to", "v0.1.3", "-o", "json"))["warnings"]
    assert warnings[0].startswith(f"{file}:2: the ")


def test_such_characters_in_comments_sentences_and_quotes_are_not_mentioned(command, tmp_path):
    text = "# a\u00a0b\nglobal:\n  a: 'b\u00a0c' # \u2014\n  b: Is it\u00a0so\n  c: |\n    \u201cd\u201d\n"
    (file := tmp_path / "values.yaml").write_text(text)
    assert "U+" not in command("values", file, "--to", "v0.1.3")


NESTED = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(6))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(NESTED, "more than 100,000 keys and values", id="aliases"),
        pytest.param(f"a: [{'1,' * 100_000}]", "more than 100,000 keys and values", id="values"),
        pytest.param(f"a: &a {'x' * 10**6}\nb: [{'*a,' * 200}]", "Use fewer aliases", id="aliases of a long text"),
        pytest.param("#\n" * 200_001, "more than 200,000 lines", id="lines"),
    ],
)
@pytest.mark.parametrize("words", [("values", "--to", "v0.1.4"), ("validate",)])
def test_a_file_far_larger_than_any_real_one_is_refused(command, tmp_path, words, text, cause):
    (file := tmp_path / "f.yaml").write_text(text)
    assert cause in " ".join(command(*words, file, expect=2).split())


def test_the_limit_for_files_does_not_apply_to_stored_text():
    assert len(parse(f"[{'1,' * 100_001}]", "a ConfigMap in a journal").data) == 100_001


def test_thousands_of_unknown_keys_are_counted(command, tmp_path):
    (file := tmp_path / "values.yaml").write_text("".join(f"key{n}: 1\n" for n in range(2000)))
    assert "ignores 1950 more keys." in command("values", file, "--to", "v0.1.4")
