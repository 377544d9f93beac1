import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmaz_migrate.kinds.upgrade.plan import path_between, release_plans
from llmaz_migrate.text.plain import dump, dump_inline, load_plain
from llmaz_migrate.values.diff import diff
from llmaz_migrate.values.rewrite import carried, rewritten
from tests.support.seeded import seeded

PLANS = release_plans("llmaz")
ALL = path_between(None, "v0.1.4", PLANS)
SEEDED = settings(seeded, max_examples=150)

CASES = {
    "comments and order": (
        "# top\nleaderWorkerSet:\n  # ours\n  install: false  # we run lws\n  z: 1\n\nfullnameOverride: 'x'",
        "# top\nleaderWorkerSet:\n  # ours\n  enabled: false  # we run lws\n  z: 1\n\nfullnameOverride: 'x'",
    ),
    "flow style": ("prometheus: { enable: no , a: 1 }\n", "prometheus: { enabled: no , a: 1 }\n"),
    "JSON": ('{"prometheus":{"enable":false}}', '{"prometheus":{"enabled":false}}'),
    "null": ("prometheus:\n  enable:\n", "prometheus:\n  enabled:\n"),
    "CRLF": ("prometheus:\r\n  enable: false\r\n", "prometheus:\r\n  enabled: false\r\n"),
    "an anchor that both switches use": (
        "backendRuntime: &off\n  enable: false\nprometheus: *off\n",
        "backendRuntime: &off\n  enabled: false\nprometheus: *off\n",
    ),
    "an anchor under a spare key": (
        "x-off: &off {enable: false}\nprometheus: *off\nleaderWorkerSet:\n  <<: *off\n",
        "x-off: &off {enabled: false}\nprometheus: *off\nleaderWorkerSet:\n  <<: *off\n",
    ),
    "an anchor that a subchart shares": (
        "prometheus: &off\n  enable: false\nopen-webui: *off\n",
        "prometheus: &off\n  enabled: false\nopen-webui:\n  enable: false\n",
    ),
    "both spellings": (
        "prometheus:\n  enable: true # why\n  enabled: false\n",
        "prometheus:\n  # why\n  enabled: false\n",
    ),
    "a top-level key twice": (
        "prometheus:\n  enable: true\na: 1\nprometheus:\n  enable: false\n",
        "prometheus:\n  enabled: true\na: 1\nprometheus:\n  enabled: false\n",
    ),
    "another parent": (
        "leaderWorkerSet:\n  enabled: true\n  controller:\n    replicas: 2 # two\nlws:\n  a: 1\n",
        "leaderWorkerSet:\n  enabled: true\n    # two\nlws:\n  a: 1\n  replicaCount: 2\n",
    ),
    "the same word elsewhere": ("open-webui:\n  enable: false\n  note: 'prometheus.enable'\n",) * 2,
    "only comments": ("# prometheus:\n#   enable: false\n",) * 2,
    "CR": ("prometheus:\r  enable: false\r", "prometheus:\r  enabled: false\r"),
}


@pytest.mark.parametrize(("before", "after"), CASES.values(), ids=CASES)
def test_only_the_renamed_keys_change(before, after):
    assert rewritten(before, ALL).text == after


def test_a_key_that_the_installed_release_already_ignores_is_not_brought_back_to_life():
    rewrite = carried({"leaderWorkerSet": {"install": False}}, path_between("v0.1.2", "v0.1.3", PLANS))
    assert rewrite.values == {"leaderWorkerSet": {"install": False}}
    assert "llmaz v0.1.3 ignores leaderWorkerSet.install." in rewrite.warnings


@pytest.mark.parametrize("installed", ["v0.1.3", "v0.1.4"])
def test_names_from_releases_already_passed_are_renamed_with_no_notice_of_their_subcharts(installed):
    way, earlier = path_between(installed, "v0.1.4", PLANS), path_between(None, installed, PLANS)
    rewrite = rewritten("backendRuntime:\n  enable: false # ours\n", way, passed=earlier)
    assert (rewrite.text, rewrite.warnings) == ("backendRuntime:\n  enabled: false # ours\n", ())


def test_a_subcharts_values_are_renamed_under_its_name_and_the_wrappers_own_are_not():
    text = "prometheus: &off\n  enable: false\nllmaz:\n  enabled: true\n  backendRuntime: *off\n  typo: 1\n"
    rewrite = rewritten(text, ALL, under=("llmaz",))
    assert rewrite.text == text.replace(" *off", "\n    enabled: false")
    assert rewrite.values == carried(load_plain(text), ALL, under=("llmaz",)).values
    assert [said for said in rewrite.warnings if "ignores" in said] == ["llmaz v0.1.4 ignores llmaz.typo."]
    assert "set llmaz.open-webui.enabled to false" in rewrite.warnings[1]


@pytest.mark.parametrize("text", ["", "a: 1\n", "llmaz:\n", "llmaz: {}\n", "llmaz: 1\n"])
def test_a_wrapper_with_no_values_for_the_subchart_stays_as_it_is(text):
    assert rewritten(text, ALL, under=("llmaz",)).text == text


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("prometheus: {enable: true, enabled: false}", "prometheus.enable and its new name prometheus.enabled are"),
        ("leaderWorkerSet: {namespace: x}", "llmaz v0.1.4 ignores leaderWorkerSet.namespace."),
        ("promethues: {enable: false}", "ignores promethues. Did you mean 'prometheus'?"),
        ("{}", "set open-webui.enabled to false"),
        ("controllerManager: {manager: {image: {tag: v0.1.2}}}", "image.tag names a previous version"),
        ("prometheus: {enable: 'false'}", "prometheus.enabled is in quotes"),
        ("prometheus:\n  enable:\u00a0false", "prometheus holds one value, where llmaz v0.1.4 expects keys"),
        ("lws: 1\nleaderWorkerSet: {controller: {replicas: 2}}", "cannot become lws.replicaCount"),
        ("lws: {a: 1, b: 1}\nlws: {b: 1}", "line 1 and on line 2, and Helm reads only line 2's. It drops lws.a. "),
    ],
)
def test_what_helm_would_pass_over_in_silence_is_said(text, warning):
    assert warning in "\n".join(rewritten(text, ALL).warnings)


def test_values_that_decide_everything_get_no_warning():
    subcharts = {name: {"enabled": False} for name in ("open-webui", "envoy-gateway", "envoy-ai-gateway")}
    assert carried({"prometheus": {"enable": False}, "lws": {"any": 1}} | subcharts, ALL).warnings == ()


def test_a_merge_key_overrides_the_keys_before_it_as_it_does_in_helm():
    text = "x: &x {enable: false}\nprometheus:\n  enable: true\n  <<: *x\n"
    assert rewritten(text, ALL).values["prometheus"] == {"enabled": False}


SECRET = "hunter2"
SPELLINGS = ("enabled", "enable", "install")
SWITCH = st.sampled_from([True, False, None])
PRIVATE = st.sampled_from([SECRET, f"a\n{SECRET}\n", [SECRET], {"name": "X", "value": f"{SECRET} #"}])
BLOCK = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(SPELLINGS, SWITCH)
    | {"other": PRIVATE, "controller": st.fixed_dictionaries({}, optional={"replicas": st.integers(0, 3)})},
).flatmap(lambda block: st.permutations(list(block.items())).map(dict))


@st.composite
def files(draw):
    """Top-level keys, some of them twice, in block, flow or JSON style, with comments and aliases."""
    parts = []
    names = draw(st.lists(st.sampled_from(["backendRuntime", "leaderWorkerSet", "lws", "open-webui"]), max_size=5))
    for index, name in enumerate(names):
        block, earlier = draw(BLOCK), [n for n in range(index) if f"&a{n}" in parts[n]]
        forms = [dump({name: block}).replace(":", f": &a{index}", 1)]
        forms += [f"{name}: {write(block)}\n" for write in (dump_inline, json.dumps)]
        forms += [form for n in earlier for form in (f"{name}: *a{n}\n", f"{name}:\n  <<: *a{n}\n")]
        parts.append(f"# comment {index}\n{draw(st.sampled_from(forms))}")
    return "".join(parts).replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@SEEDED
@given(files())
def test_any_file_says_afterwards_what_it_said_before_under_the_new_names(text):
    before, rewrite = load_plain(text) or {}, rewritten(text, ALL)
    after = load_plain(rewrite.text) or {}
    assert after == carried(before, ALL).values
    for name in ("backendRuntime", "leaderWorkerSet"):
        said = [before[name][key] for key in SPELLINGS if key in before.get(name, {})]
        assert {key: after[name][key] for key in SPELLINGS if key in after.get(name, {})} == dict(
            zip(["enabled"], said, strict=False)
        )
    assert after.get("open-webui") == before.get("open-webui")
    assert comments(rewrite.text) == comments(text)
    assert "\r\n" not in text or "\n" not in rewrite.text.replace("\r\n", "")
    assert rewritten(rewrite.text, ALL).text == rewrite.text
    assert SECRET not in "\n".join([*diff(text, rewrite.text, ()), *rewrite.warnings])


def comments(text):
    return [line for line in text.splitlines() if line.startswith("# comment")]
