"""Frees replicas that a node rule holds in one zone or on one node, and spreads them."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.editing.draft import Draft
from podgrid_engine.editing.presets import spread_rule
from podgrid_engine.editing.template_fields import editable
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.evidence.constraints import domain_noun
from podgrid_engine.findings.fixes.suggesting import adding, drafted
from podgrid_engine.model.labels import HOSTNAME
from podgrid_engine.model.paths import FieldPath, Json, as_list, as_mapping, value_at
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.model.workload import Workload
from podgrid_engine.scheduler.plugins.node_affinity import REQUIRED_NODE_AFFINITY
from podgrid_engine.support.text import listed, uncapitalised
from podgrid_engine.whatif.proof import Suggestion

_SELECTOR: FieldPath = ("spec", "nodeSelector")
_NODE_NAME: FieldPath = ("spec", "nodeName")


class Pin(NamedTuple):
    """A field of the pod template that names zones or nodes."""

    rule: str
    path: FieldPath
    # What the field holds once it no longer does. None removes it.
    freed: Json | None


def pins_of(workload: Workload) -> list[Pin]:
    """A rule that picks a kind of node, such as one with a GPU, is no pin: the pods need it."""
    template, pins = workload.template, []
    selector = as_mapping(value_at(template, _SELECTOR))
    for key in filter(_names_a_place, selector):
        pins.append(Pin("nodeSelector", (*_SELECTOR, key), None))
    terms = as_list(value_at(template, (*REQUIRED_NODE_AFFINITY, "nodeSelectorTerms")))
    freed = list(map(_without_places, terms))
    if freed != terms:
        # Terms are alternatives, so one that asks for nothing more lets every node pass.
        rest = [term for at, term in enumerate(freed) if term not in freed[:at]]
        value = {"nodeSelectorTerms": rest} if all(rest) else None
        pins.append(Pin("node affinity", REQUIRED_NODE_AFFINITY, value))
    if value_at(template, _NODE_NAME):
        pins.append(Pin("nodeName", _NODE_NAME, None))
    return pins


def unpinning(context: CheckContext, workload: Workload, key: str) -> Suggestion | None:
    """One edit, since dropping the pin alone would leave the spread to luck."""
    pins = pins_of(workload)

    def write(draft: Draft) -> None:
        for pin in pins:
            draft.put(editable(workload, pin.path), pin.freed)

    rules = listed(dict.fromkeys(pin.rule for pin in pins))
    drop = "Drop nodeName" if rules == "nodeName" else f"Drop the {domain_noun(key)} from {rules}"
    if not pins or not (freeing := drafted(context, workload, drop, write)):
        return None
    with suppress(RefusedError), CheckContext(context.session.apply(freeing.edit)) as after:
        freed = after.session.cluster.workloads[workload.id]
        even = partial(spread_rule, after.session, freed, key)
        spread = adding(after, freed, f"require a spread over {domain_noun(key)}s", even)
        if spread and spread.edit.changes:
            title = f"{drop} and {spread.title}"
            edit = replace(
                freeing.edit,
                title=f"{workload.title}: {uncapitalised(title)}",
                changes=(*freeing.edit.changes, *spread.edit.changes),
            )
            return Suggestion(title, (edit,), family=f"hard {key}")
    return freeing


def _names_a_place(key: str) -> bool:
    """Storage drivers repeat the zone under keys of their own."""
    return key in (HOSTNAME, "metadata.name") or key.endswith(("/zone", "/zone-id"))


def _without_places(term: Json) -> Json:
    """Only `In` pins. An expression that keeps the pods out of a place stays."""
    kept = {
        field: [
            each
            for each in map(as_mapping, as_list(expressions))
            if not (each.get("operator") == "In" and _names_a_place(str(each.get("key"))))
        ]
        for field, expressions in as_mapping(term).items()
    }
    return term if kept == term else {field: each for field, each in kept.items() if each}
