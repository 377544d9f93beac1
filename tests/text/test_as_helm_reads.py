"""Scalars have the type that the real Helm gives them, when read and when written again."""

import json
import subprocess

from llmaz_migrate.sandbox import binaries
from llmaz_migrate.text.plain import dump, load_values

BARE = (
    "y Y n N yes off yn ~ 010 08 0o17 0O17 0o8 0x1f 0X1F 0x_ 0b11 -0b11 1_000 _1 +1 + . +.5 -.5 .5 1. 1.10 1.2.3 1e3 "
    "1E+06 1.5e3 1e-07 1e+22 1_0e1 .5e1 1e e3 123e456 12:30 2024-01-01 0o7777777777777777777777777"
)


def read_by_helm(folder, text):
    (folder / "templates").mkdir(exist_ok=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: echo, version: 1.0.0}")
    (folder / "templates/echo.yaml").write_text("{{ toJson .Values }}")
    command = [binaries.helm(), "template", folder, "--values=-"]
    printed = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return json.loads(printed.strip().splitlines()[-1])


def typed(values):
    """True equals 1 in Python, and Helm has one type of number."""
    return [(each, isinstance(each, bool)) for each in values["all"]]


def test_a_bare_scalar_is_read_as_helm_reads_it_and_keeps_its_type_when_written(tmp_path):
    text = "all:\n" + "".join(f"- {each}\n- '{each}'\n" for each in BARE.split())
    helms = typed(read_by_helm(tmp_path, text))

    assert typed(load_values(text)) == helms
    assert typed(read_by_helm(tmp_path, dump(load_values(text)))) == helms
