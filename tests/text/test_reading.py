import traceback

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from llmaz_migrate.errors import BadInput
from llmaz_migrate.model.words import suggest
from llmaz_migrate.text.nodes import typed_in_go
from llmaz_migrate.text.reader import MAX_BYTES, load, parse
from tests.support.seeded import seeded

texts = st.text(max_size=8).filter(lambda text: typed_in_go(text) == text)  # PyYAML leaves Y and 1e3 unquoted
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=12)
SYNTAX = [*"[]{}:,-?#|>'\"\t%@\\ a1\x00\ufeff", "\n", "\n  ", ": ", "- ", "&a ", "*a", "<<: ", "!!int ", "!x ", "---\n"]


def refusal(text, **options):
    with pytest.raises(BadInput) as caught:
        parse(text, "plan.yaml", **options)
    assert caught.value.remedy
    return caught.value


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, mark, newline):
    text = "---\n# é\nbase: &base {a: 1, b: 1}\nuse:\n  <<: *base\n  b: |\n    x\n    😀\n---\n"
    (tmp_path / "f").write_bytes((mark + text.replace("\n", newline)).encode(encoding))

    document = load(tmp_path / "f")

    assert document.data == {"base": {"a": 1, "b": 1}, "use": {"a": 1, "b": "x\n😀\n"}}
    assert document.line("use", "b") == 6


@seeded
@given(values, st.sampled_from([True, False, None]))
def test_any_value_reads_as_pyyaml_reads_it(value, flow):
    text = yaml.safe_dump({"one": value, "alias": value}, default_flow_style=flow)
    assert parse(text, "f").data == parse(text, "f", plain_as_text=True).typed() == yaml.safe_load(text)


@seeded
@given(st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join))
def test_any_text_is_read_or_refused_with_its_place(text):
    try:
        assert parse(text, "f").line("missing") >= 1
    except BadInput as error:
        assert 1 <= int(error.cause.split(":")[1]) <= text.count("\n") + 2


@pytest.mark.parametrize("name", ["no", "on", "123", "010", "1e3", "1.10", "0x1f", "2024-01-01"])
def test_a_namespace_that_looks_like_another_type_stays_its_name(name):
    assert parse(f"to: {name}\nfrom: ~\n", "f", plain_as_text=True).data == {"to": name, "from": None}


def test_a_part_of_a_plan_can_still_be_read_with_types():
    document = parse("steps:\n- body: {replicas: 2, name: '2', paused: false}\n", "f", plain_as_text=True)
    assert document.typed("steps", 0, "body") == {"replicas": 2, "name": "2", "paused": False}
    assert document.typed("steps", 1) is None


def test_a_missing_key_is_placed_at_the_nearest_one_above_it():
    document = parse("a: 1\nsteps:\n- x: 1\n- x: 2\n  y: 3\n", "f")
    assert [document.line("steps", *path) for path in [(1, "y"), (1, "z"), (9,)]] == [5, 4, 2]


def test_the_first_merged_mapping_wins_and_aliases_are_copies():
    data = parse("a: &a {k: [1]}\nb: &b {k: [2], j: 2}\nc: {<<: [*a, *b]}\n", "f").data
    data["a"]["k"].append(9)
    assert data["c"] == {"k": [1], "j": 2}


def test_a_repeated_key_names_both_lines_unless_allowed():
    assert refusal("a: 1\nb: 1\na: 2\n").cause == "plan.yaml:3: this key was given already on line 1."
    assert parse("a: 1\na: 2\n", "f", allow_duplicates=True).data == {"a": 2}


@pytest.mark.parametrize(
    "line",
    [
        "p: *hunter2",
        "p: !hunter2 x",
        "p: !!int hunter2",
        "p: hunter2: x",
        'p: "hunter2\\q"',
        "\tp: hunter2",
        "p: {{ hunter2 }}",
    ],
)
def test_an_error_gives_the_line_and_never_its_content(line):
    error = refusal(f"a: 1\n{line}\n")
    assert error.cause.startswith("plan.yaml:2: ")
    assert "hunter2" not in "".join(traceback.format_exception(error))


def test_a_tag_runs_no_code(tmp_path):
    assert "tag is not supported" in refusal(f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']").cause
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("[" * 101 + "]" * 101, "levels deep", id="nesting"),
        pytest.param("[" * 100_000, "nest", id="nesting that would exhaust the stack"),
        pytest.param("- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(200)), "levels deep", id="chain"),
        pytest.param(
            "- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases expanded", id="doubling"
        ),
        pytest.param("&a [*a]", "inside its own anchor", id="cycle"),
        pytest.param("a: 1\n---\nb: 2\n", ":3: a second YAML document", id="two documents"),
    ],
)
def test_a_file_past_a_limit_is_refused(text, cause):
    assert cause in refusal(text).cause


def test_a_file_at_the_nesting_limit_is_read():
    assert str(parse("[" * 100 + "]" * 100, "f").data) == "[" * 100 + "]" * 100


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "No such file"), (".", "directory"), ("latin", ":2: this is not"), ("large", "larger than 8 MiB")],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, cause):
    (tmp_path / "latin").write_bytes("a: 1\nb: é\n".encode("latin-1"))
    (tmp_path / "large").write_bytes(b"#" * (MAX_BYTES + 1))
    with pytest.raises(BadInput, match=cause):
        load(tmp_path / name)


def test_a_near_miss_gets_a_suggestion_and_a_far_one_none():
    assert suggest("tonamspace", ["toNamespace", "steps"]) == " Did you mean 'toNamespace'?"
    assert suggest("zzz", ["toNamespace", "steps"]) == ""


def test_json_keeps_a_number_with_an_exponent():
    assert parse('{"rate": 1e-07, "name": "1e3"}', "f", plain_as_text=True).typed() == {"rate": 1e-07, "name": "1e3"}
