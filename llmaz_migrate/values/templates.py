"""An ApplicationSet's `{{...}}` expressions, with which a string of values is not valid YAML."""

import re

_EXPRESSION = re.compile(r"^ *\{\{.*\}\} *(?=\r?$)|\{\{.*?\}\}", re.MULTILINE)
_OPEN, _CLOSE = "\ue000", "\ue001"  # private-use characters, which no file has


def set_aside(text: str) -> tuple[str, list[str]]:
    """YAML with a word for each expression, or a comment where one fills its line; and the expressions."""
    taken: list[str] = []

    def placeholder(found: re.Match[str]) -> str:
        taken.append(found[0])
        return f"{'#' * _fills_its_line(found)}{_OPEN}{len(taken) - 1}{_CLOSE}"

    return _EXPRESSION.sub(placeholder, text), taken


def put_back(text: str, taken: list[str]) -> str:
    return re.sub(f"(?m)(?:^#)?{_OPEN}([0-9]+){_CLOSE}", lambda found: taken[int(found[1])], text)


def _fills_its_line(found: re.Match[str]) -> bool:
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    return before in "\n" and after in "\r\n"
