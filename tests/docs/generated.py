"""The files that are made from the code. `python -m tests.docs.generated` rewrites them."""

import json
import re
from functools import partial
from pathlib import Path

import typer
from packaging.version import Version

from llmaz_migrate.catalog import kinds, loader
from llmaz_migrate.catalog.parameters import TIMINGS
from llmaz_migrate.catalog.plan import Plan
from llmaz_migrate.cli.app import app
from llmaz_migrate.kinds.upgrade.plan import release_plans
from llmaz_migrate.runbook import release_note

ROOT = Path(__file__).parents[2]
NOTICE = "<!-- Made by `python -m tests.docs.generated`. -->"
FIRST_NOTE = Version("0.1.3")  # the first release that moves lws
COMMON = ("kubeconfig", "contexts", "release", "state_namespace", "skip_check", "plans", "timeout", "output", "verbose")

COMMANDS_HEAD = """# Commands

Results go to standard output, progress and errors to standard error. With no terminal and no `--yes`, nothing is
written. [JSON output](json.md) has a page of its own.

| Exit | Meaning |
|---|---|
| 0 | Done, or nothing to do |
| 1 | Failed, stopped, or the cluster is unreachable. The message says what state the cluster is in and what to run |
| 2 | Bad usage or input |
| 3 | Refused by a check, the lock or a stale plan. Nothing was written outside the state namespace |
| 4 | `plan --check`: there is work to do. `upgrade --check`, `runbook --check`: somebody must act or read |

`plan --check` with several `--context` options, or `--all-contexts`, asks up to 32 clusters at once and gives each 60 s
(`--timeout`). It exits with the worst answer: 1, then 3, then 4.

| Environment | Effect |
|---|---|
| `KUBECONFIG`, `HTTPS_PROXY`, `NO_PROXY` | [As for kubectl](connecting.md) |
| `NO_COLOR` | No colour. With no terminal there is none anyway, and lines are not wrapped |
| `LLMAZ_MIGRATE_PLANS` | Folders of your own plans, as for `--plans`, with `:` between them |
| `LLMAZ_MIGRATE_SET` | Default [timings](plan-reference.md#timings): `api-server-wait=10,gate-timeout=10m` |
| `LLMAZ_HELM_BINARY` | Helm's name or path, if it is not `helm` |

The package also installs [`llmaz-helm`](pipelines.md), and the kubectl plugin `kubectl llmaz-migrate`.
`llmaz-migrate --install-completion` sets up completion for bash, zsh or fish.
"""


def table(titles, rows):
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in lines
    )


def commands():
    known = typer.main.get_command(app).commands
    shared = [option for option in known["status"].params if option.name in COMMON]
    parts = [COMMANDS_HEAD.strip(), "## Options for a cluster", options(shared)]
    for name, command in known.items():
        prose, _, examples = command.help.partition("\b\nExamples:\n")
        takes_shared = {option.name for option in command.params} >= set(COMMON)
        own = [option for option in command.params if not (takes_shared and option.name in COMMON)]
        parts += [f"## {name}", " ".join(prose.split())]
        parts.append("```sh\n" + "\n".join(line.strip() for line in examples.splitlines()) + "\n```")
        parts += [options(own)] if own else []
        parts += ["Also takes the [options for a cluster](#options-for-a-cluster)."] if takes_shared else []
    return parts


def options(parameters):
    context = typer.Context(typer.main.get_command(app))
    records = (option.get_help_record(context) for option in parameters)
    return table(
        ["Option", "Meaning"], [(f"`{re.sub(' <(str|path)>', '', usage)}`", meaning) for usage, meaning in records]
    )


def plan_reference():
    parts = [
        "# Plan reference",
        "[Writing a plan](plans.md) explains the format.",
        "## Timings",
        "Every plan has these.",
    ]
    parts += [parameters(TIMINGS), "## Built-in plans"]
    plans = loader.known_plans()
    parts.append(
        table(["Plan", "Kind", "Purpose"], [(f"`{plan.name}`", plan.kind, plan.description) for plan in plans])
    )
    for plan in plans:
        parts += [f"### {plan.name}", parameters(plan.parameters)] if plan.parameters else []
    parts += ["## Products", table(["Chart", "Reviewed", "Each minor version", "Rollback"], map(product, products()))]
    shared = Plan.model_json_schema()
    parts += ["## Fields", "### Every plan", fields(shared, {})]
    for name, model in sorted(kinds.schema()["$defs"].items(), key=lambda item: not item[0].endswith("Plan")):
        own = fields(model, shared["properties"] if name.endswith("Plan") else {})
        parts += [f"### {name}", *filter(None, [model.get("description")]), own]
    return parts


def products():
    return map(loader.at, loader.known_products().values())


def product(plan):
    route = plan.route and ("required" if plan.route.required else "advised")
    return (
        f"`{plan.name}`",
        f"{plan.reviewed_from} to {plan.reviewed_to}",
        route or "",
        "no" if plan.no_rollback else "yes",
    )


def parameters(declared):
    def default(parameter):
        return "required" if parameter.required else "" if parameter.default is None else f"`{parameter.default}`"

    rows = [
        (f"`{name}`", " or ".join(each.choices) or each.type, default(each), each.description)
        for name, each in declared.items()
    ]
    return table(["Parameter", "Type", "Default", "Meaning"], rows)


def fields(model, inherited):
    rows = [
        (f"`{name}`", type_of(field), "yes" if name in model.get("required", ()) else "", field.get("description", ""))
        for name, field in model["properties"].items()
        if name not in inherited or type_of(field) != type_of(inherited[name])
    ]
    return table(["Field", "Type", "Required", "Meaning"], rows)


def type_of(field):
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in field:
        return " or ".join(type_of(one) for one in field["anyOf"] if one.get("type") != "null")
    if "const" in field or "enum" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if "type" not in field:
        return "any"
    if field["type"] == "array":
        return f"list of {type_of(field['items'])}"
    values = field.get("additionalProperties")
    return f"map of {type_of(values)}" if isinstance(values, dict) else field["type"]


def page(parts):
    return "\n\n".join([NOTICE, *parts]) + "\n"


def release(version):
    return page([release_note.page(None, version).rstrip()])


FILES = {
    "plans/plan.schema.json": lambda: json.dumps(kinds.schema(), indent=2) + "\n",
    "docs/commands.md": lambda: page(commands()),
    "docs/plan-reference.md": lambda: page(plan_reference()),
    **{
        f"docs/releases/v{plan.number}.md": partial(release, f"v{plan.number}")
        for plan in release_plans("llmaz")
        if plan.number >= FIRST_NOTE
    },
}

if __name__ == "__main__":
    for path, make in FILES.items():
        (ROOT / path).write_text(make())
