import json
import re
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from llmaz_migrate.report import markdown
from llmaz_migrate.runbook.by_hand import TOOLS
from llmaz_migrate.runbook.filters import Filter
from llmaz_migrate.runbook.script import NEWLINE_DEFINITION, shell_word
from llmaz_migrate.sandbox import binaries
from tests.support.seeded import seeded

PIECES = [*"'\"`$\\\n\r\t\x1b !*_<>[]()#|&;%~é\u2028ab", "$(id)", "\nBLOCK\n", "```", "<b>", "\\(1)", "[a](b)", "&amp;"]
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
quick = settings(seeded, max_examples=60)


@quick
@given(hostile)
def test_a_word_reaches_its_command_unchanged_and_has_nothing_that_a_terminal_would_act_on(text):
    script = f"sh -e << 'BLOCK'\n{NEWLINE_DEFINITION}\nprintf '[%s]' {shell_word(text)}\nBLOCK\n"

    assert subprocess.run(["sh"], input=script.encode(), capture_output=True).stdout.decode() == f"[{text}]"
    assert shell_word(text).isprintable()


@quick
@given(hostile, hostile, hostile)
def test_a_filter_makes_exactly_its_change(key, name, value):
    old = {"data": {"text": "kept\nold"}, "items": [{"name": name, "value": 1}], "subjects": [{"name": name}]}
    new = {
        "data": {key: value, "text": f"kept\n{value}"},
        "items": [{"name": name, "value": value}, {"name": f"{name}2"}],
        "subjects": [{"name": value}],
    }
    edits = str(Filter("it", old).change(old, new))
    command = [
        binaries.binary("jq"),
        f"{(TOOLS / 'tools.jq').read_text().partition('def client_configs')[0]} . as $was | {edits}",
    ]

    assert json.loads(subprocess.run(command, input=json.dumps(old).encode(), capture_output=True).stdout) == new
    assert all(line.isprintable() and line != "BLOCK" for line in edits.split("\n"))


@quick
@given(hostile)
@example("``<b>`")
def test_markdown_gets_no_markup_from_a_name(text):
    page = markdown.document([f"a {markdown.literal(text)} z", f"a {markdown.prose(text)} z", markdown.code(text)])

    tokens = MarkdownIt().parse(page)
    assert [token.type for token in tokens] == [*["paragraph_open", "inline", "paragraph_close"] * 2, "fence"]
    assert [(part.type, part.content) for part in tokens[1].children] == [("text", f"a {markdown.one_line(text)} z")]
    assert {part.type for part in tokens[4].children} <= {"text", "code_inline"}


@pytest.mark.parametrize("text", ["@octocat", "(@org/team)", "see #12", "# big", "1. one", "- item", "---", "+ more"])
def test_a_bullet_mentions_nobody_and_begins_no_block(text):
    page = markdown.bullets([text])

    (inline,) = (token for token in MarkdownIt().parse(page) if token.type == "inline")
    shown = "".join(part.content for part in inline.children)
    assert shown.replace("\u200b", "") == text and not re.search(r"@\w|#\d", shown)
