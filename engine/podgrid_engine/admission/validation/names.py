"""The syntaxes of names, keys and values."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from podgrid_engine.support.lazy import lazy


class Syntax(Struct, frozen=True, dict=True):
    pattern: str
    description: str

    @lazy
    def allows(self) -> Callable[[str], bool]:
        """It is compiled on first use, and remembers, since objects repeat their labels."""
        matches = re.compile(self.pattern, re.DOTALL).fullmatch
        return lru_cache(maxsize=1024)(lambda text: matches(text) is not None)


_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DOMAIN = rf"(?=[^/]{{1,253}}(?:/|\Z)){_PART}(?:\.{_PART})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "with a letter or digit at each end"
_KEY = f"a valid key: an optional domain/ and up to 63 letters, digits and -_. {_ENDS}"

DNS_LABEL = Syntax(
    rf"(?=.{{1,63}}\Z){_PART}", f"a valid name: up to 63 lower-case letters, digits and - {_ENDS}"
)
SUBDOMAIN = Syntax(_DOMAIN, f"a valid name: up to 253 lower-case letters, digits, - and . {_ENDS}")
PATH_SEGMENT = Syntax(r"(?!\.\.?\Z)[^/%]+", "a valid name: it may not contain / or %")
LABEL_KEY = Syntax(rf"(?:{_DOMAIN}/)?{_WORD}", _KEY)
ANY_CASE_KEY = Syntax(rf"(?ai:{_DOMAIN}/)?{_WORD}", _KEY)
LABEL_VALUE = Syntax(
    rf"(?:{_WORD})?", f"a valid label value: up to 63 letters, digits and -_. {_ENDS}"
)
PORT_NAME = Syntax(
    r"(?=.{1,15}\Z)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*",
    "a valid port name: up to 15 lower-case letters, digits and single dashes, with a letter",
)
DRIVER_NAME = Syntax(
    rf"(?=.{{1,63}}\Z)(?ai:{_DOMAIN})",
    f"a valid driver name: up to 63 letters, digits, - and . {_ENDS}",
)
DATA_KEY = Syntax(
    r"(?!\.\Z|\.\.)[-._a-zA-Z0-9]{1,253}", "a valid key: up to 253 letters, digits and -_."
)
PERCENTAGE = Syntax(r"[0-9]+%", "a percentage such as 25%; a number takes no quotes")
WITHOUT_BACKSTEPS = Syntax(r"(?!(?:.*/)?\.\.(?:/|\Z)).*", "a path without ..")
RELATIVE_PATH = Syntax(rf"(?!/){WITHOUT_BACKSTEPS.pattern}", "a relative path without ..")
