"""Luck that repeats: the same words always draw the same number."""

import hashlib
from functools import lru_cache

SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
# A copy is made sooner than a new one.
_HASHER = hashlib.blake2b(digest_size=8)


def draw(*words: object) -> int:
    """A uniform 64-bit number."""
    return int.from_bytes(digest("\0".join(map(str, words))))


def digest(word: str) -> bytes:
    """The eight bytes of `draw(word)`, with the highest first."""
    hasher = _HASHER.copy()
    hasher.update(word.encode("utf-8", "surrogatepass"))
    return hasher.digest()


# For the draws that every edit repeats.
lot = lru_cache(maxsize=1 << 16, typed=True)(draw)


@lru_cache(maxsize=1 << 12, typed=True)
def name_suffix(length: int, *words: object) -> str:
    """Looks like the generated part of a Kubernetes name, which avoids vowels."""
    number, suffix, base = draw(*words), "", len(SUFFIX_LETTERS)
    for _ in range(length):
        suffix += SUFFIX_LETTERS[number % base]
        number //= base
    return suffix
