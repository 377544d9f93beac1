"""Copies of CRDs that are too large for the journal as they are.

A chart's CRDs repeat each other, with a pod's schema in each. gzip, which packs the journal, looks back only 32 kB
and cannot use that. xz can.
"""

import base64
import json
import zlib
from functools import lru_cache

from llmaz_migrate.model.objects import Obj

_ROOM_IN_JOURNAL = 600 * 1024


def fit(copies: dict[str, Obj] | str) -> bool:
    return len(zlib.compress(json.dumps(copies).encode())) <= _ROOM_IN_JOURNAL


def packed(specs: dict[str, Obj]) -> str:
    import lzma  # some builds of Python lack it, and few charts need it

    return base64.b64encode(lzma.compress(json.dumps(specs, separators=(",", ":")).encode(), preset=4)).decode()


@lru_cache(maxsize=1)
def unpacked(text: str) -> dict[str, Obj]:
    if not text:
        return {}
    import lzma

    return dict(json.loads(lzma.decompress(base64.b64decode(text))))
