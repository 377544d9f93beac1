"""The version in an image tag or a label."""

import re

from packaging.version import Version


def parse_version(tag: str) -> Version | None:
    """`v0.5.0`, also with a suffix such as `-fips`. Not a date or a build number."""
    match = re.fullmatch(r"v?(\d{1,3}\.\d+(?:\.\d+)?)([-+_].*)?", tag)
    return Version(match[1]) if match else None
