"""Container image references, with the version that a tag names."""

import re
from dataclasses import dataclass

from packaging.version import Version


@dataclass(frozen=True, slots=True)
class Image:
    repository: str
    tag: str
    digest: str

    @staticmethod
    def parse(reference: str) -> "Image":
        named, _, digest = reference.rpartition("://")[2].partition("@")
        repository, colon, tag = named.rpartition(":")
        return Image(repository, tag, digest) if colon and "/" not in tag else Image(named, "", digest)

    def __str__(self) -> str:
        return self.repository + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def parse_version(tag: str) -> Version | None:
    """`v0.5.0`, also with a suffix such as `-fips`. Not a date or a build number."""
    match = re.fullmatch(r"v?(\d{1,3}\.\d+(?:\.\d+)?)([-+_].*)?", tag)
    return Version(match[1]) if match else None
