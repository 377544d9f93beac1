import re

from llmaz_migrate.runbook.by_hand import TOOLS


def test_every_function_that_a_page_calls_is_defined():
    source = "".join(path.read_text() for path in TOOLS.parent.glob("*.py"))
    called = set(re.findall(r'\bcall\(\s*"(\w+)"', source))
    defined = {name for path in TOOLS.glob("*.sh") for name in re.findall(r"(?m)^(\w+)\(\)", path.read_text())}
    assert len(called) > 10 and called - defined == {"sleep", "jq"}
