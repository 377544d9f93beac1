"""Runs a scenario in a sandbox, and keeps what it stored as samples that every later release must read."""

import argparse
import json
import shutil
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from llmaz_migrate.model import kinds
from llmaz_migrate.model.redaction import scrubbed
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.formats.journals import SAMPLES, pause, stored_journal
from tests.support.cluster import ROOT
from tests.support.programs import PROGRAMS

REPLACED = "cmVwbGFjZWQ="
CHART = "inftyai/llmaz"  # in place of a temporary folder
_ITS_TIMINGS = "from tests.support.cluster import QUICK; print(QUICK, end='')"  # a release refuses later parameters


def python_of(source, cluster):
    """Returns a function that runs Python with the llmaz-migrate of the checkout `source`."""
    python, env = partial(cluster.run, sys.executable, "-P"), {"PYTHONPATH": str(source.absolute())}
    timings = python("-c", _ITS_TIMINGS, env=env).stdout
    return partial(python, env=env | {"LLMAZ_MIGRATE_SET": timings})


def command_of(source, cluster):
    return partial(python_of(source, cluster), "-m", "llmaz_migrate")


def publishable(value):
    """Without key material and the chart's folder."""
    if isinstance(value, list):
        return list(map(publishable, value))
    if not isinstance(value, dict):
        return scrubbed(value) if isinstance(value, str) else value
    if value.get("kind") == kinds.SECRET.name and value.get("data"):
        value = value | {"data": dict.fromkeys(value["data"], REPLACED)}
    if {"reference", "values"} <= value.keys():
        value = value | {"reference": CHART}
    return {key: publishable(inner) for key, inner in value.items()}


def write_journal(cluster, folder):
    """As it is stored: today's model would add its defaults to what a release wrote."""
    stored = publishable(stored_journal(cluster))
    (folder / "journal.json").write_text(json.dumps(stored, indent=1) + "\n")
    return stored


def freeze(source, scenario, cluster, folder):
    migrate = command_of(source, cluster)
    command, *arguments = (word for word in scenario.arguments if word != "--yes")
    saved = folder / "saved-plan.json"
    migrate("plan" if command == "apply" else command, *arguments, "--out", saved)
    if upgrade := json.loads(saved.read_text()).get("upgrade"):
        saved.write_text(saved.read_text().replace(upgrade["chart"], CHART))
    migrate(*scenario.arguments)
    stored = write_journal(cluster, folder)
    if given := stored["parameters"].get("chart"):
        for file in (saved, folder / "journal.json"):
            file.write_text(file.read_text().replace(given, CHART))
    if (built_in := source / "plans" / f"{stored['plan']['name']}.yaml").exists():
        shutil.copy(built_in, folder / "plan.yaml")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.formats.freeze", description=__doc__)
    parser.add_argument("name", help="of a new folder in tests/formats/samples")
    parser.add_argument("scenario", metavar="MODULE:NAME")
    parser.add_argument("--until", metavar="STEP", help="keep only the journal, of a run that is paused after STEP")
    parser.add_argument("--source", type=Path, default=ROOT, help="a checkout of the release that writes it")
    options = parser.parse_args()
    if not (options.source / "llmaz_migrate").is_dir():
        parser.error("--source takes a checkout of llmaz-migrate.")
    scenario, folder = resolve_name(options.scenario), SAMPLES / options.name
    if any(folder.glob("*")):
        parser.error(f"{folder} exists, and samples are never rewritten. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    with Sandbox(programs=PROGRAMS) as sandbox, closing(scenario.set_up(sandbox)) as cluster:
        if options.until:
            pause(command_of(options.source, cluster), scenario, cluster, options.until)
            write_journal(cluster, folder)
        else:
            freeze(options.source, scenario, cluster, folder)


if __name__ == "__main__":
    main()
