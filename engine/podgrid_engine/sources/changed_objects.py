"""Says which of the files that were found in a folder change the snapshot or dump beneath them.

A repository mostly repeats what its cluster runs, less what the API server fills in, and such a
file is no change.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from podgrid_engine.admission.settings_digest import STORED, has_lost_settings
from podgrid_engine.admission.template_digest import Template
from podgrid_engine.model.app import AppKind
from podgrid_engine.model.document import Document, ObjectKey
from podgrid_engine.model.inventory import Inventory
from podgrid_engine.model.paths import Json, as_list, as_mapping, value_at, with_value
from podgrid_engine.model.quantity import QuantityError, parse_quantity
from podgrid_engine.sources.layers import Part
from podgrid_engine.sources.mappings import mapped_fields
from podgrid_engine.sources.snapshots.kept_fields import Fields
from podgrid_engine.sources.snapshots.snapshot import needed_parts
from podgrid_engine.sources.snapshots.stripping import TEMPLATES
from podgrid_engine.support.text import counted, listed

# A plain value that only the cluster has is taken for a default, except in the fields below.
# Each is given by its parent and its name, with all the defaults that it can have.
_DEFAULTS: dict[tuple[str, str], tuple[object, ...]] = {
    ("", "globalDefault"): (False,),
    ("", "volumeBindingMode"): ("Immediate",),
    ("rollingUpdate", "maxSurge"): ("25%", 0),
    ("rollingUpdate", "maxUnavailable"): ("25%", 1),
    ("rollingUpdate", "partition"): (0,),
    ("spec", "maxUnavailable"): (),
    ("spec", "minAvailable"): (),
    ("spec", "minReadySeconds"): (0,),
    ("spec", "minReplicas"): (1,),
    ("spec", "parallelism"): (1,),
    ("spec", "paused"): (False,),
    ("spec", "podManagementPolicy"): ("OrderedReady",),
    ("spec", "priorityClassName"): (),
    ("spec", "suspend"): (False,),
    ("spec", "unhealthyPodEvictionPolicy"): (),
    ("spec", "unschedulable"): (False,),
    ("strategy", "type"): ("RollingUpdate",),
    ("updateStrategy", "type"): ("RollingUpdate",),
}
# The user chooses the keys of these mappings, so nothing in them is a default.
_USERS_OWN = {"hard", "limits", "matchLabels", "nodeSelector", "requests"}
# These annotations only tell who applies an object, and older snapshots lack them.
_INSTALLERS = (
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/reconcile",
    "meta.helm.sh/release-name",
)


def changes_note(inventory: Inventory, found: Sequence[Part], dumps: Sequence[Part]) -> list[str]:
    """One note, or none. `inventory` has the objects of `found` on top of those of `dumps`."""
    if not (found and dumps):
        return []
    beneath = {each.name for each in dumps}
    mapped = mapped_fields(each for part in found for each in part.documents)
    # Only a snapshot tells that it has every object of a kind. It keeps few of the ConfigMaps.
    complete = inventory.listed_kinds - {"ConfigMap"}
    changed: dict[ObjectKey, str] = {}
    added: dict[ObjectKey, str] = {}
    for part in found:
        for written in part.documents:
            latest = inventory.documents.get(written.key)
            if not latest or latest.source is not written.source:
                continue
            name = written.source.name if part.kind is AppKind.MANIFESTS else part.name
            if (held := latest.baseline) and held.source.name in beneath:
                if _is_changed(held, latest, mapped):
                    changed[written.key] = name
            elif written.key.kind in complete:
                added[written.key] = name
    if not (files := Counter((*changed.values(), *added.values()))):
        return []
    ending = "s" * (len(files) == 1)
    effects = [
        f"{verb}{ending} {counted(len(keys), 'object')}"
        for verb, keys in (("change", changed), ("add", added))
        if keys
    ]
    names = listed((name for name, _ in files.most_common()), most=2)
    return [f"This is not the cluster as it runs: {names} {' and '.join(effects)}."]


def _is_changed(held: Document, latest: Document, mapped: Mapping[tuple[str, str], Fields]) -> bool:
    """Only what a snapshot keeps is compared, so that a snapshot and a dump give one answer."""
    old, new = held.body, latest.stored
    if not held.key.is_custom and (path := TEMPLATES.get(held.key.kind)):
        if not Template(value_at(new, path, {})).matches(value_at(old, path, {})):
            return True
        # A workload's selector cannot change, and that of a Job is generated.
        for compared in (path, ("spec", "selector")):
            old, new = with_value(old, compared, None), with_value(new, compared, None)
    was, now = (_comparable(replace(held, content=each), mapped) for each in (old, new))
    if held.key.is_custom and has_lost_settings(old):
        now = with_value(now, STORED, None)
    # Admission adds much to a pod, such as tolerations and requests.
    return _differs(was, now, omissions=held.key.kind != "Pod")


def _comparable(document: Document, mapped: Mapping[tuple[str, str], Fields]) -> Json:
    kept = needed_parts(document, mapped) or {}
    for path in (("apiVersion",), *(("metadata", "annotations", each) for each in _INSTALLERS)):
        kept = with_value(kept, path, None)
    return kept


def _differs(old: Any, new: Any, parent: str = "", name: str = "", *, omissions: bool) -> bool:
    """`omissions` is whether a field that only `old` has can be a change."""
    if old == new or (new is None and not omissions) or (old is None and not new):
        return False
    if isinstance(old, dict) or isinstance(new, dict):
        old, new = as_mapping(old), as_mapping(new)
        return any(
            _differs(old.get(key), new.get(key), name, key, omissions=omissions)
            for key in old | new
        )
    if isinstance(old, list) or isinstance(new, list):
        old, new = as_list(old), as_list(new)
        if len(new) > len(old) or (omissions and len(new) < len(old)):
            return True
        pairs = zip(old, new, strict=False)
        return any(_differs(*each, parent, name, omissions=omissions) for each in pairs)
    if new is None:
        return parent in _USERS_OWN or old not in _DEFAULTS.get((parent, name), (old,))
    # The API server writes 0.5 as 500m.
    with suppress(QuantityError):
        return old is None or parse_quantity(str(old)) != parse_quantity(str(new))
    return True
