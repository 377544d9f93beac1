"""Plan files as people save them, and as they get them wrong."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmaz_migrate import api
from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.check_codes import CODES
from llmaz_migrate.catalog.parameters import resolve, seconds
from tests.support.seeded import seeded

PLAN = """\
format: 1
kind: move
name: mine
version: 1.0.0
description: Größer
parameters:
  to-namespace: &namespace {type: namespace, default: there, description: Where}
  from-namespace: {<<: *namespace, default: here}  # the same, but for its default
operator:
  deployment: mine
steps: [stage, recreate-webhooks, drain, switch-leases, hand-over, clean-up]
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "plan.yaml"

    def saved_as(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return api.load(str(path))

    return saved_as


@pytest.mark.parametrize(
    "content",
    [
        PLAN.encode("utf-8-sig"),
        PLAN.encode("utf-16"),
        PLAN.encode("utf-16-be"),
        PLAN.replace("\n", "\r\n"),
        PLAN.rstrip(),
        f"# ours\n---\n{PLAN}...\n",
    ],
)
def test_the_way_of_saving_does_not_matter(load, content):
    assert load(content) == load(PLAN)


@pytest.mark.parametrize("namespace", ["no", "on", "123", "010", "1e3", "2024-01-01", "true"])
def test_a_namespace_that_yaml_would_take_for_something_else_stays_its_name(load, namespace):
    plan = load(PLAN.replace("there", namespace))
    assert resolve(plan.parameters, {}) == {"to-namespace": namespace, "from-namespace": "here"}


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("format: 1", "format: 2", ":1: format: this llmaz-migrate reads plans of format 1"),
        ("kind: move", "kind: mvoe", ":2: kind must be one of .* Did you mean 'move'"),
        ("  deployment:", "  deploymnt:", ":10: unknown key 'operator.deploymnt'. Did you mean 'deployment'"),
        ("default: there", "default: There", ":7: .*'There' is not a namespace name"),
        ("stage, recreate-webhooks, drain", "drain, stage, recreate-webhooks", ":11: .*in that order"),
        ("  to-namespace:", "  other:", "needs the parameter 'to-namespace'"),
        ("name: mine", "name: !!python/object/apply:os.getpid []", ":3: .*tag"),
        ("name: mine", "name: mine\nname: yours", ":4: this key was given already on line 3"),
        ("name: mine", "name: mine\napplies_to: {lws: newest}", ":4: .*not a range of versions"),
    ],
)
def test_a_fault_is_told_with_its_line(load, right, wrong, told):
    with pytest.raises(api.BadInput, match=told):
        load(PLAN.replace(right, wrong))


@seeded
@given(start=st.integers(0, len(PLAN)), cut=st.integers(0, 30), put=st.text("ab1 \n\t:-[]{}&*!#'\"|<?,", max_size=6))
def test_any_edit_gives_a_plan_or_a_message_that_names_the_file(load, start, cut, put):
    try:
        plan = load(PLAN[:start] + put + PLAN[start + cut :])
    except api.BadInput as refusal:
        assert "plan.yaml" in refusal.cause
        assert refusal.remedy
    else:
        assert loader.from_stored(plan.model_dump(mode="json")) == plan


@seeded
@given(st.integers(0, 99), st.integers(0, 999), st.integers(1, 999))
def test_the_parts_of_a_duration_add_up(hours, minutes, rest):
    assert seconds(f"{hours}h{minutes}m{rest}s") == hours * 3600 + minutes * 60 + rest


@pytest.mark.parametrize(("text", "total"), [("500ms", 0.5), ("1m30s", 90), ("1.5m", 90), ("90", 90), ("0.3", 0.3)])
def test_a_duration_is_written_as_for_helm_or_as_a_number_of_seconds(text, total):
    assert seconds(text) == total


@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "inf", "1e9", "5 minutes", "9999y", "5mm"])
def test_an_invalid_duration_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        seconds(text)


@pytest.mark.parametrize("name", loader.built_in_names())
def test_a_built_in_plan_has_its_files_name_and_remedies_for_real_checks(name):
    plan = api.load(name)
    assert plan.name == name
    assert plan.remedies.keys() <= set(CODES)


def test_a_bare_word_that_only_go_yaml_types_stays_text_in_a_plan(load):
    plan = load("""\
format: 1
kind: release
name: shop-v2.0.0
version: 1.0.0
description: Upgrade shop
release: {product: shop, version: 2.0.0}
after:
  - patch: {api_version: shop.example.com/v1, kind: Order, set: {spec: {axis: y, commit: 12e3, replicas: 2}}}
    why: the new default
""")
    assert plan.after[0].patch.set == {"spec": {"axis": "y", "commit": "12e3", "replicas": 2}}
