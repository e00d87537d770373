"""Karpenter's settings, as the Deployment of its controller gives them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from podgrid_engine.model.document import Document
from podgrid_engine.model.paths import Json, as_list, value_at, with_value
from podgrid_engine.model.workload import Workload

# The environment variables that bear on placement. Each has a flag of the same name.
_VARIABLES = ("PREFERENCE_POLICY", "MIN_VALUES_POLICY", "FEATURE_GATES")
# As in public.ecr.aws/karpenter/controller:1.14.1 and example.com/karpenter-provider-azure.
_IMAGE = re.compile(r"(^|/)karpenter(/controller|-controller|-provider-[a-z-]+|-kwok)?([:@]|$)")
# A snapshot keeps no environment or arguments, so it notes these settings in an annotation.
_KEPT = ("metadata", "annotations", "podgrid.io/karpenter-settings")
_TRUE = ("1", "t", "true")


class KarpenterSettings(Struct, frozen=True):
    variables: Mapping[str, str] = {}
    # Whether the input has the controller. Without it, its feature gates are not known.
    is_known: bool = False

    @property
    def respects_preferences(self) -> bool:
        return self.variables.get("PREFERENCE_POLICY") != "Ignore"

    @property
    def relaxes_min_values(self) -> bool:
        return self.variables.get("MIN_VALUES_POLICY") == "BestEffort"

    def is_on(self, gate: str) -> bool:
        """Whether a feature gate that is off by default has been switched on."""
        pairs = (each.partition("=") for each in self.variables.get("FEATURE_GATES", "").split(","))
        gates = {name.strip(): value.strip().lower() for name, _, value in pairs}
        return gates.get(gate) in _TRUE

    @property
    def launches_static_pools(self) -> bool:
        """Whoever writes a static NodePool is taken to have switched them on."""
        return self.is_on("StaticCapacity") or not self.is_known


def settings_of(workloads: Iterable[Workload]) -> KarpenterSettings:
    documents = (each.document for each in workloads if each.kind == "Deployment")
    return next(filter(None, map(_settings_in, filter(None, documents))), KarpenterSettings())


@lru_cache(maxsize=1 << 14)
def _settings_in(deployment: Document) -> KarpenterSettings | None:
    """Remembered, since every edit asks again about each Deployment."""
    variables = _variables(deployment.body)
    return None if variables is None else KarpenterSettings(variables, is_known=True)


def with_settings_noted(stripped: Json, deployment: Json) -> Json:
    """Note in a Deployment that has lost its environment what Karpenter's settings were."""
    if not (variables := _variables(deployment)):
        return stripped
    noted: Json = with_value(stripped, _KEPT, " ".join(map("=".join, variables.items())))
    return noted


def _variables(deployment: Json) -> dict[str, str] | None:
    """None unless it runs Karpenter. A flag wins over the variable of its name."""
    template = value_at(deployment, ("spec", "template"))
    is_named = value_at(template, ("metadata", "labels", "app.kubernetes.io/name")) == "karpenter"
    for container in as_list(value_at(template, ("spec", "containers"))):
        image, name = (str(value_at(container, (key,), "")) for key in ("image", "name"))
        if _IMAGE.search(image) or (is_named and name == "controller"):
            noted = str(value_at(deployment, _KEPT, "")).split()
            found = {key: value for key, _, value in (each.partition("=") for each in noted)}
            for each in as_list(value_at(container, ("env",))):
                found[str(value_at(each, ("name",)))] = str(value_at(each, ("value",), ""))
            found |= _flags(container)
            return {key: "".join(found[key].split()) for key in _VARIABLES if found.get(key)}
    return None


def _flags(container: Json) -> dict[str, str]:
    """The flags under the names of their variables, whether written `--a=b` or `--a b`."""
    arguments = (e for key in ("command", "args") for e in as_list(value_at(container, (key,))))
    words = [part for each in map(str, arguments) for part in _split(each)]
    flags = ((name, value) for name, value in pairwise(words) if name.startswith("-"))
    return {name.lstrip("-").replace("-", "_").upper(): value for name, value in flags}


def _split(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("-") else [argument]
