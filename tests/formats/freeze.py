"""Runs a scenario in a sandbox, and keeps what it stored as samples that every later release must read."""

import argparse
import json
import shutil
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name

from llmaz_migrate.catalog import loader
from llmaz_migrate.model import kinds
from llmaz_migrate.model.redaction import scrubbed
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.formats.unfinished import pause, stored_journal
from tests.support.cluster import ROOT
from tests.support.programs import PROGRAMS

SAMPLES = Path(__file__).with_name("samples")
REPLACED = "cmVwbGFjZWQ="
CHART = "inftyai/llmaz"  # in place of a temporary folder


def without_keys(value):
    if isinstance(value, list):
        return list(map(without_keys, value))
    if not isinstance(value, dict):
        return scrubbed(value) if isinstance(value, str) else value
    if value.get("kind") == kinds.SECRET.name and value.get("data"):
        value = value | {"data": dict.fromkeys(value["data"], REPLACED)}
    return {key: without_keys(inner) for key, inner in value.items()}


def write_journal(cluster, folder):
    """As it is stored: today's model would add its defaults to what a release wrote."""
    stored = without_keys(stored_journal(cluster))
    if chart := stored["snapshot"].get("chart"):
        chart["reference"] = CHART
    (folder / "journal.json").write_text(json.dumps(stored, indent=1) + "\n")
    return stored


def freeze(scenario, cluster, folder):
    command, *arguments = (word for word in scenario.arguments if word != "--yes")
    saved = folder / "saved-plan.json"
    cluster.migrate("plan" if command == "apply" else command, *arguments, "--out", saved)
    if upgrade := json.loads(saved.read_text()).get("upgrade"):
        saved.write_text(saved.read_text().replace(upgrade["chart"], CHART))
    cluster.migrate(*scenario.arguments)
    stored = write_journal(cluster, folder)
    if given := stored["parameters"].get("chart"):
        for file in (saved, folder / "journal.json"):
            file.write_text(file.read_text().replace(given, CHART))
    if (name := stored["plan"]["name"]) in loader.built_in_names():
        shutil.copy(loader.locate(name), folder / "plan.yaml")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.formats.freeze", description=__doc__)
    parser.add_argument("name", help="of a new folder in tests/formats/samples")
    parser.add_argument("scenario", metavar="MODULE:NAME")
    parser.add_argument("--until", metavar="STEP", help="keep only the journal, of a run that is paused after STEP")
    parser.add_argument("--source", type=Path, help="with --until: a checkout of the release that writes it")
    options = parser.parse_args()
    if options.source and not (options.until and (options.source / "llmaz_migrate").is_dir()):
        parser.error("--source takes a checkout of llmaz-migrate, and needs --until.")
    scenario, folder = resolve_name(options.scenario), SAMPLES / options.name
    if any(folder.glob("*")):
        parser.error(f"{folder} exists, and samples are never rewritten. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    with Sandbox(programs=PROGRAMS) as sandbox, closing(scenario.set_up(sandbox)) as cluster:
        if options.until:
            pause(scenario, cluster, options.until, options.source or ROOT)
            write_journal(cluster, folder)
        else:
            freeze(scenario, cluster, folder)


if __name__ == "__main__":
    main()
