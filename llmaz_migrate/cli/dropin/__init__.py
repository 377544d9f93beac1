"""`llmaz-helm`, which takes Helm's own command line.

helmfile calls it many times for each release, so this module imports next to nothing until it has read the verb.
"""

import gc
import sys

from llmaz_migrate.helm import binary

_OUR_VERBS = ("upgrade", "rollback")
# Before the verb, Cobra takes the word after any other flag for its value. All but the first two are klog's.
_ROOT_SWITCHES = (
    *("--debug", "--kube-insecure-skip-tls-verify", "--add-dir-header", "--alsologtostderr", "--logtostderr"),
    *("--one-output", "--skip-headers", "--skip-log-headers"),
)


def main() -> None:
    words = sys.argv[1:]
    at = _position_of_verb(words)
    if at is None or words[at] not in _OUR_VERBS or _asks_for_help(words) or binary.is_called_as_helm():
        binary.replace_this_process(words)

    gc.set_threshold(50_000)  # imports make many objects and no garbage
    try:
        from llmaz_migrate.cli.dropin.commands import run
    except KeyboardInterrupt:
        sys.exit(1)
    sys.exit(run(words[at], words[:at] + words[at + 1 :]))


def _position_of_verb(words: list[str]) -> int | None:
    at = 0
    while at < len(words) and words[at] != "--":
        if words[at] and not words[at].startswith("-"):
            return at
        at += 2 if _may_take_next(words[at]) and words[at] not in _ROOT_SWITCHES else 1
    return None


def _asks_for_help(words: list[str]) -> bool:
    """False where --help may be another flag's value, which only the verb's table of flags can tell."""
    own = words[: words.index("--")] if "--" in words else words
    pairs = zip(["", *own], own, strict=False)
    return any(word in ("-h", "--help") and not _may_take_next(before) for before, word in pairs)


def _may_take_next(word: str) -> bool:
    return "=" not in word and (word.startswith("--") or (word.startswith("-") and len(word) == 2))
