import ast
import re
from pathlib import Path

import pytest
import yaml

from llmaz_migrate.catalog.check_codes import CODES, known
from llmaz_migrate.errors import BadInput

ROOT = Path(__file__).parents[2]
ROW = re.compile(r"^- `([a-z0-9-]+)`(?: \((warning)\))?: \S", re.MULTILINE)


def reported_in_source():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "llmaz_migrate").rglob("*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    return {
        (call.args[0].value, call.func.id)
        for call in calls
        if getattr(call.func, "id", "") in ("error", "warning") and isinstance(call.args[0], ast.Constant)
    }


def expected_strings(node):
    """The string literals under `node`, except in `not ...` and `... not in ...`."""
    operators = getattr(node, "ops", [getattr(node, "op", None)])
    if any(isinstance(operator, ast.Not | ast.NotIn) for operator in operators):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    for child in ast.iter_child_nodes(node):
        yield from expected_strings(child)


def test_every_code_is_expected_by_some_test():
    files = (path for path in (ROOT / "tests").rglob("test_*.py") if not path.samefile(__file__))
    expected = {text for path in files for text in expected_strings(ast.parse(path.read_text()))}
    assert [code for code in CODES if code not in expected] == []


def test_every_code_that_can_be_reported_can_be_skipped_and_looked_up():
    reported, documented = reported_in_source(), ROW.findall((ROOT / "docs/checks.md").read_text())

    assert sorted({code for code, _ in reported}) == list(CODES)
    assert sorted({code for code, _ in documented}) == list(CODES)
    assert {(code, severity or "error") for code, severity in documented} <= reported


def test_the_built_in_plans_give_remedies_only_for_real_codes():
    plans = [yaml.safe_load(path.read_text()) for path in (ROOT / "plans").glob("*.yaml")]
    assert set() < {code for plan in plans for code in plan.get("remedies", {})} <= set(CODES)


def test_a_mistyped_code_gets_a_suggestion():
    assert known(["no-room"]) == {"no-room"}
    with pytest.raises(BadInput, match=r"'quota-exceded'\. Did you mean 'quota-exceeded'"):
        known(["no-room", "quota-exceded"])
