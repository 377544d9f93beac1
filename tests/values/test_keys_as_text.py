"""Helm turns every key into a text."""

from contextlib import closing

import pytest

from llmaz_migrate.text.plain import keyed_as_in, load_values
from llmaz_migrate.values.rewrite import rewritten
from tests.crash.tool import run
from tests.releases.scenarios import chart, installed, settings


@pytest.mark.parametrize(
    ("written", "read"),
    [("8080", "8080"), ("0x10", "16"), ("1.50", "1.5"), ("on", "true"), ("n", "false"), ("'on'", "on"), ("'y'", "y")],
)
def test_a_key_is_read_as_helm_reads_it_and_stays_as_it_was_written(written, read):
    text = f"tcp:\n  {written}: 1\n"
    rewrite = rewritten(text, [])
    assert (rewrite.values, rewrite.text) == ({"tcp": {read: 1}}, text)


def test_an_edit_finds_the_keys_again():
    text = "tcp: {8080: a}\n"
    assert keyed_as_in(text, load_values(text) | {"new": 1}) == {"tcp": {8080: "a"}, "new": 1}


@pytest.mark.slow
def test_the_file_that_a_release_was_installed_with_leaves_nothing_out(sandbox, tmp_path):
    file = tmp_path / "values.yaml"
    file.write_text("tcp: {8080: default/web, 1.50: a}\nflags: {on: 1, n: 2}\n")
    old, new = (chart(each, settings("a", version=each)) for each in ("1.0.0", "2.0.0"))
    with closing(installed(sandbox, old, "-f", str(file))) as cluster:
        run(cluster, "upgrade", new, "-f", str(file), "--dry-run", expect=0)
