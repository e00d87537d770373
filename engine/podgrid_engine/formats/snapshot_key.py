"""The key that stays with the user, so that a snapshot's reader cannot test guesses against it."""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import click
from msgspec import Struct, field

from podgrid_engine.support.errors import InputError
from podgrid_engine.support.struct_fields import shown_without

KEY_VARIABLE = "PODGRID_SNAPSHOT_KEY"
# Nothing shorter will do: the key's id would let a reader guess a weak one.
_WRITTEN_KEY = re.compile(r"[0-9a-fA-F]{64}")


@shown_without("secret")
class SnapshotKey(Struct, frozen=True):
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32))

    @property
    def id(self) -> str:
        return self.digest("id").hex()[:8]

    def digest(self, *parts: str) -> bytes:
        """An HMAC of 64 bytes. The first part names its use, so that no two uses share one."""
        return hmac.digest(self.secret, "\0".join(parts).encode(), "sha512")


def key_path() -> Path:
    return Path(click.get_app_dir("podgrid")) / "snapshot.key"


def find_key() -> SnapshotKey | None:
    """Look in the environment, then in the config folder. CI leaves a withheld secret empty."""
    where, text = KEY_VARIABLE, os.environ.get(KEY_VARIABLE, "")
    if not text.strip():
        where = str(key_path())
        try:
            text = key_path().read_text(encoding="utf-8-sig", errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise InputError(f"{where}: {error.strerror}") from None
    if not _WRITTEN_KEY.fullmatch(text := text.strip()):
        raise InputError(
            f"{where}: a snapshot key is 64 hexadecimal digits, such as `openssl rand -hex 32` "
            "prints, in UTF-8."
        )
    return SnapshotKey(bytes.fromhex(text))


def own_key() -> SnapshotKey:
    """The user's key, which is made on first use. Raises OSError if it cannot be stored."""
    if key := find_key():
        return key
    key, path = SnapshotKey(), key_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    # Only its owner may read a temporary file. A link appears whole, and never replaces the key
    # that another run has just made.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(key.secret.hex(), file=draft, flush=True)
        with suppress(FileExistsError):
            os.link(draft.name, path)
    return find_key() or key
