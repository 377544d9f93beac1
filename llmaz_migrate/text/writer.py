"""Writing a user's file, so that only its content changes."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from llmaz_migrate.errors import BadInput


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """A file that exists keeps its owner, group, mode and links. A new one that is `private` is for its owner alone."""
    target = Path(os.path.realpath(path))  # through a symbolic link, not over it
    try:
        if target.exists():
            if not target.is_file():
                raise BadInput(f"{path} is not a regular file.", "Name a file.")
            # Root may write anything, and a rename needs no permission on the file.
            if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
                raise BadInput(f"{path} is read-only, and was not changed.", "Make it writable, or work on a copy.")
        if (target.exists() and target.stat().st_nlink > 1) or not _replaced(target, content, private):
            _overwrite(target, content)
    except OSError as failure:
        raise BadInput(f"Cannot write {path}: {failure.strerror}.", "Check the folder and its permissions.") from None


def _replaced(target: Path, content: bytes, private: bool) -> bool:
    """False if a rename cannot replace the file: it is another user's, or a mount point."""
    draft = target.with_name(f".llmaz-migrate.{os.urandom(6).hex()}.tmp")
    old = target.stat() if target.exists() else None
    mode = 0o600 if private or old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            if old:
                try:
                    os.fchown(stream.fileno(), old.st_uid, old.st_gid)
                except OSError:
                    return False
                shutil.copystat(target, draft)  # with its ACL and other extended attributes
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as failure:
        if failure.errno == errno.EBUSY:
            return False
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
    return True


def _overwrite(target: Path, content: bytes) -> None:
    with open(target, "r+b") as stream:
        if content and hasattr(os, "posix_fallocate"):  # so that a full disk fails before any byte changes
            os.posix_fallocate(stream.fileno(), 0, len(content))
        stream.write(content)
        stream.truncate()
        os.fsync(stream.fileno())
