"""Values and flags may hold secrets, so a saved upgrade keeps them encrypted.

The key is made of Helm's record of the release. Whoever can read that can read the release's values anyway.
"""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken

from llmaz_migrate.helm import records
from llmaz_migrate.helm.release import ReleaseMark
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import dig


def sealed(live: Live, release: ReleaseMark, text: str) -> str:
    return _cipher(live, release).encrypt(text.encode()).decode()


def opened(live: Live, release: ReleaseMark, token: str) -> str | None:
    """None once that record has changed."""
    try:
        return _cipher(live, release).decrypt(token.encode()).decode()
    except InvalidToken:
        return None


def _cipher(live: Live, release: ReleaseMark) -> Fernet:
    history = records.history(live, release.name, release.namespace, release.driver)
    holder = next((live.get(each.ref) for each in history if each.number == release.revision), None)
    material = f"{dig(holder, 'metadata', 'uid')}\n{dig(holder, 'data', 'release')}"
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(material.encode()).digest()))
