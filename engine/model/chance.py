"""Luck that repeats: the same words always draw the same number."""

import hashlib


def draw(*words: object) -> int:
    """A uniform 64-bit number."""
    text = "\0".join(map(str, words)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def name_suffix(length: int, *words: object) -> str:
    """Looks like the generated part of a Kubernetes name, which avoids vowels."""
    alphabet = "bcdfghjklmnpqrstvwxz2456789"
    number = draw(*words)
    return "".join(alphabet[number // len(alphabet) ** i % len(alphabet)] for i in range(length))
