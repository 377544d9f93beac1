"""`values` on Flux's and Argo CD's objects, and on a wrapper chart's values. In the samples, <old|new> is renamed."""

import json
import re

import pytest
import yaml

FLUX = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: serving, namespace: ai}
spec:
  chart:
    spec: {chart: llmaz, version: 0.0.8}
  values:
    # we run our own
    leaderWorkerSet:
      <enable|enabled>: false  # see above
"""
OTHER = FLUX.replace("llmaz", "grafana").replace("serving", "charts").replace("leaderWorkerSet", "prometheus")
OTHER = OTHER.replace("<enable|enabled>", "enable")
ARGO = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: serving
spec:
  source:
    repoURL: https://github.com/InftyAI/llmaz.git
    path: chart
    helm:
      valuesObject:
        prometheus: {<enable|enabled>: true}
      values: |  # as text
        # runtimes
        backendRuntime:
          <install|enabled>: false # ours

        open-webui: {password: hunter2}
      parameters:
      - name: "leaderWorkerSet.<enable|enabled>"  # off
        value: "false"
      - {name: <leaderWorkerSet.controller.replicas|lws.replicaCount>, value: hunter2}
"""
SET = """\
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet}
spec:
  template:
    spec:
      sources:
        - {repoURL: "https://example.com/git", ref: values}
        - chart: grafana
          helm:
            valuesObject:
              prometheus: {enable: true}
        - chart: llmaz
          helm:
            valueFiles: [$values/llmaz.yaml]
            valuesObject:
              prometheus: {<enable|enabled>: true}
            values: |-
              fullnameOverride: {{ .name }}-llmaz
              {{- if .gpu }}
              leaderWorkerSet:
                <enable|enabled>: {{ .lws }}
              {{- end }}
"""
BY_REFERENCE = FLUX.replace(
    "chart:\n    spec: {chart: llmaz, version: 0.0.8}", "chartRef: {kind: OCIRepository, name: r}"
)
REGISTRY = (
    "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: r}\nspec: {url: oci://x/llmaz}\n"
)
WRAPPED = (
    FLUX.replace("llmaz", "platform").partition("    # we")[0] + "    llmaz: {prometheus: {<enable|enabled>: no}}\n"
)
ITEM = "".join(f"  {line}\n" for line in FLUX.splitlines())[2:]
CASES = {
    "HelmRelease": FLUX,
    "Application": ARGO,
    "ApplicationSet": SET,
    "several documents": f"# all\n---\n{OTHER}---\n\n# ours\n{FLUX}...\n--- # too\n{ARGO}---\n[1]\n---\n",
    "a chart that another document names": f"{BY_REFERENCE}---\n{REGISTRY}",
    "a patch with no chart": re.sub(r"  chart:\n.*\n", "", FLUX).replace("serving", "llmaz"),
    "a list": f"apiVersion: v1\nkind: List\nitems:\n- {ITEM}",
    "a wrapper's release": WRAPPED,
    "a ConfigMap": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: llmaz-values}\ndata:\n  values.yaml: |\n"
    "    prometheus:\n      <enable|enabled>: true\n  other.yaml: |\n    prometheus: {enable: true}\n",
    "a kustomization": "helmCharts:\n- {name: grafana, valuesInline: {prometheus: {enable: true}}}\n"
    "- name: llmaz\n  valuesInline:\n    prometheus: {<enable|enabled>: true}\n",
    "a helmfile": "releases:\n- name: ai\n  chart: inftyai/llmaz\n  values:\n  - more.yaml\n"
    "  - prometheus: {<enable|enabled>: true}\n",
    "a wrapper's values": "prometheus: {enable: true}\nllmaz:\n  backendRuntime:\n    <enable|enabled>: false # no\n",
    "two aliases": "a: {backendRuntime: {<enable|enabled>: no}}\nb: {c: {leaderWorkerSet: {<enable|enabled>: no}}}\n",
    "a spare key of that name": "llmaz: {note: x}\nprometheus: {<enable|enabled>: true}\n",
}


def before(sample):
    return re.sub(r"<(.*?)\|(.*?)>", r"\1", sample)


def after(sample):
    return re.sub(r"<(.*?)\|(.*?)>", r"\2", sample)


@pytest.fixture
def rewrite(command, tmp_path):
    def run(text, *flags):
        (file := tmp_path / "f.yaml").write_bytes(text.encode())
        answer = json.loads(command("values", file, "--to", "v0.1.4", "--write", "-o", "json", *flags))
        return file.read_bytes().decode(), "\n".join(answer["warnings"]), answer["diff"]

    return run


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("sample", CASES.values(), ids=CASES)
def test_only_the_names_of_llmazs_values_change(rewrite, sample, newline):
    sample = sample.replace("\n", newline)
    text, warnings, diff = rewrite(before(sample))
    assert text == after(sample)
    assert "ignores" not in warnings.replace("ignores llmaz.", "")
    assert "hunter2" not in f"{warnings}{diff}"
    assert rewrite(text)[::2] == (text, [])


def test_json_stays_json(rewrite):
    text = rewrite(json.dumps(yaml.safe_load(before(ARGO)), indent=2))[0]
    assert json.loads(text) == yaml.safe_load(after(ARGO))


def test_a_key_moves_to_its_new_parent_inside_a_string(rewrite):
    start = before(ARGO).partition("      valuesObject")[0] + "      values: |\n"
    text = rewrite(f"{start}        leaderWorkerSet: {{controller: {{replicas: 2}}}}\n        nameOverride: a # b\n")[0]
    assert text == f"{start}        nameOverride: a # b\n        lws:\n          replicaCount: 2\n"


def test_the_diff_shows_the_names_in_strings_and_parameters(rewrite):
    assert [line.lstrip("+ ") for line in rewrite(before(ARGO) + "---\n" + before(SET))[2] if line[0] == "+"] == [
        "prometheus: {enabled: true}",
        "enabled: false # ours",
        '- name: "leaderWorkerSet.enabled"  # off',
        "- {name: lws.replicaCount, value: (hidden)}",
        "prometheus: {enabled: true}",
        "enabled: (hidden)",
    ]


def test_of_two_spellings_of_a_parameter_the_newer_stays(rewrite):
    newer = "      - {name: lws.replicaCount, value: '3'}\n"
    text, warnings, _ = rewrite(before(ARGO) + newer)
    assert text == after(ARGO).rpartition("      - {")[0] + newer
    assert "lws.replicaCount are both set, and differ" in warnings


@pytest.mark.parametrize(
    ("sample", "warning"),
    [
        (FLUX + "  valuesFrom: [{kind: Secret, name: more}]\n", "from valuesFrom were not rewritten: Secret more."),
        (SET, "ApplicationSet fleet: Values from valueFiles were not rewritten: $values/llmaz.yaml."),
        (SET + "  templatePatch: x\n", "were not rewritten: templatePatch"),
        (FLUX, "HelmRelease ai/serving: Its chart 0.0.8 does not read the new names. Set 0.0.10"),
        (FLUX + "    typo: 1\n", "ignores spec.values.typo."),
        (OTHER + "---\n" + FLUX + "      enable: true\n", "is on line 21 and on line 22"),
        (FLUX + "sops: {mac: x}\n", "is encrypted by SOPS"),
        (ARGO.replace("hunter2}\n      para", "hunter2\n      para"), "That string was left alone"),
        (OTHER, "has no release of llmaz. It has HelmRelease ai/charts (the chart grafana)."),
        (BY_REFERENCE, "If it is llmaz's, add --under . --release serving"),
        ("ai: {prometheus: {enable: true}}", "ai.prometheus.enable is left as another chart's"),
    ],
)
def test_what_is_left_to_do_is_named(rewrite, sample, warning):
    assert warning in rewrite(before(sample))[1]


def test_a_subchart_that_any_field_decides_on_gets_no_notice(rewrite):
    warnings = rewrite(before(ARGO) + "      - {name: open-webui.enabled, value: 'false'}\n")[1]
    assert re.findall(r"set (\S+) to false", warnings) == ["envoy-gateway.enabled", "envoy-ai-gateway.enabled"]


@pytest.mark.parametrize(
    ("sample", "flags"),
    [
        ("prometheus: {enable: true}\nai: {prometheus: {<enable|enabled>: true}}\n", ("--under", "ai")),
        ("prometheus: {<enable|enabled>: true}\nllmaz: {prometheus: {enable: true}}\n", ("--under", ".")),
        (f"{FLUX.replace('llmaz', 'fork')}---\n{before(ARGO).replace('serving', 'b')}", ("--release", "serving")),
        (f"{OTHER}---\n{WRAPPED.replace('llmaz', 'ai')}", ("--under", "ai")),
    ],
)
def test_flags_tell_what_the_file_does_not(rewrite, sample, flags):
    assert rewrite(before(sample), *flags)[0] == after(sample)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [("a: 1\n", ("--under", "ai"), "has no keys under ai"), (OTHER, ("--release", "x"), "has no release x")],
)
def test_a_flag_that_matches_nothing_is_refused(command, tmp_path, text, flags, cause):
    (file := tmp_path / "f.yaml").write_text(text)
    assert cause in " ".join(command("values", file, "--to", "v0.1.4", *flags, expect=2).split())


@pytest.mark.parametrize("odd", ["null", "1", "[1, {}]", "{name: [], helm: 1}", "text"])
@pytest.mark.parametrize("key", ["spec", "source", "helm", "values", "valuesObject", "parameters", "chart", "metadata"])
def test_a_field_of_the_wrong_type_costs_no_other_document_its_rewrite(rewrite, key, odd):
    def spoiled(value):
        if not isinstance(value, dict):
            return value
        return {name: yaml.safe_load(odd) if name == key else spoiled(inner) for name, inner in value.items()}

    broken = yaml.safe_dump_all(spoiled(yaml.safe_load(before(sample))) for sample in (ARGO, FLUX))
    assert rewrite(f"{broken}---\n{before(FLUX)}")[0].endswith(after(FLUX))
