"""Short names for nodes and pods. The grid prints them, and every command accepts them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from podgrid_engine.model.pod import Pod
from podgrid_engine.scheduler.nodes import NodeTable
from podgrid_engine.support.lazy import lazy
from podgrid_engine.support.memo import memo

# A name of this length is left as it is.
_SHORT_ENOUGH = 10
# Each AKS pool numbers its nodes from zero, so the number alone tells no two pools apart.
_SCALE_SET = re.compile(r"aks-([a-z0-9]+)-[0-9]+-vmss0*([0-9a-z]+(?:-.*)?)")
# GKE, OpenShift and Cluster API end a name with four or five random characters.
_RANDOM_END = re.compile(r".*-([a-z0-9]{4,5}(?:-new[0-9]*)?)")
_NOUNS = frozenset({"node", "Node"})
_WORD = re.compile(r"[^-.]+[-.]*|[-.]+")


class NodeNames:
    """A short name for each node, by position. None is the name of another node."""

    def __init__(self, names: Sequence[str]) -> None:
        self._hosts = _hosts(names)
        self.short = list(names)
        # Each form replaces the longer one before it, for the nodes that it still tells apart.
        tails = _tails(self._hosts)
        for forms in (self._hosts, tails, list(map(_own_part, self._hosts, tails))):
            uses, taken = Counter(forms), {*names, *self.short}
            self.short = [
                form if uses[form] == 1 and form not in taken else longer
                for form, longer in zip(forms, self.short, strict=True)
            ]
        self.longest = max(map(len, self.short), default=0)

    @lazy
    def least_width(self) -> int:
        """The least room in which `cut` still leaves all the names different."""
        size = len(set(self.short))
        return next(n for n in count(2) if len({cut(each, n) for each in self.short}) == size)

    def positions(self, text: str) -> list[int]:
        """Of the nodes that `text` may mean.

        Short names change as nodes come and go, so any other ending in whole words counts too.
        """
        if text in self.short:
            return [self.short.index(text)]
        if found := [at for at, name in enumerate(self.short) if is_cut_from(text, name)]:
            return found
        endings = (f"-{text}", f".{text}")
        return [at for at, host in enumerate(self._hosts) if f"-{host}".endswith(endings)]


@memo
def node_names(nodes: NodeTable) -> NodeNames:
    return _node_names(tuple(nodes.names))


# Most what-ifs make a new table of nodes with the same names.
_node_names = lru_cache(maxsize=4)(NodeNames)


def with_short_names(nodes: NodeTable, text: str) -> str:
    """The text, with each node called what the grid calls it."""
    words, is_in_list = text.split(" "), False
    for at, word in enumerate(words):
        name = word.lstrip("(").rstrip(".,;:)")
        position = nodes.position.get(name)
        if position is not None and (short := node_names(nodes).short[position]) != name:
            # A short name can look like a number, so the text has to say that it is a node's.
            is_said = is_in_list or _NOUNS.intersection(words[max(0, at - 2) : at])
            # At the first word this looks at the last, and so tells a sentence from a table's cell.
            noun = "Node " if words[at - 1].endswith(".") else "node "
            words[at] = word.replace(name, short if is_said else noun + short)
        goes_on = word == "and" or (position is not None and not word.endswith((".", ";", ":")))
        is_in_list = word in ("nodes", "Nodes") or (is_in_list and goes_on)
    return " ".join(words)


def short_pod_name(pod: Pod) -> str:
    """The name without the hash that all the replicas of a revision share."""
    return pod.name.replace(f"-{pod.revision}-", "-", 1) if pod.revision else pod.name


def cut(name: str, width: int) -> str:
    """The end of a name that is too long, since that is where generated names differ."""
    return name if len(name) <= width else "…" + name[len(name) - max(width - 1, 0) :]


def is_cut_from(text: str, name: str) -> bool:
    """Whether `cut` could give this text. Three dots are easier to type, and count too."""
    ending = text.lstrip("….")
    return ending not in ("", text) and name.endswith(ending)


def _hosts(names: Sequence[str]) -> list[str]:
    """The names without their DNS domains. An IP address has none."""
    parts = [name.partition(".") for name in names]
    uses = Counter(host for host, _, _ in parts)
    domains = Counter(dot + domain for _, dot, domain in parts if dot)
    usual = max(domains, key=domains.__getitem__, default="")

    def host_of(name: str, host: str) -> str:
        if name.replace(".", "").partition("-")[0].isdigit():
            return name
        return host if uses[host] == 1 else name.replace(usual, "", 1)

    return [host_of(name, host) for name, (host, _, _) in zip(names, parts, strict=True)]


def _tails(hosts: Sequence[str]) -> list[str]:
    """Each name without the first words that it shares with all that begin as it does.

    A few nodes with names of another style, such as planned ones, so leave the rest short.
    """
    split = [_WORD.findall(host) or [""] for host in hosts]
    alike = defaultdict(list)
    for words in split:
        alike[words[0]].append(words)
    shared = {first: _shared_words(each) for first, each in alike.items()}

    def tail(host: str, words: list[str]) -> str:
        # A number alone would read as a count.
        kept = 2 if words[-1].isdigit() else 1
        start = max(0, min(shared[words[0]], len(words) - kept))
        is_short = len(host) <= _SHORT_ENOUGH and not host.startswith("ip-")
        return host if is_short else "".join(words[start:])

    return list(map(tail, hosts, split))


def _shared_words(names: Sequence[list[str]]) -> int:
    pairs = enumerate(zip(min(names), max(names), strict=False))
    return next((at for at, (one, other) in pairs if one != other), 0)


def _own_part(host: str, tail: str) -> str:
    """What is left of a name without the parts that only repeat its node group."""
    if found := _SCALE_SET.fullmatch(host):
        return f"{found[1]}/{found[2]}"
    if len(tail) > _SHORT_ENOUGH and (found := _RANDOM_END.fullmatch(tail)):
        return found[1]
    return tail
