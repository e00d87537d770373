"""The rules that the editor offers to add, with those first that the workload's source can hold."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from podgrid_engine.findings.goals.offers import (
    RuleOffer,
    Step,
    anti_affinity_offer,
    offers_for,
    preset_edit,
)
from podgrid_engine.model.workload import Workload
from podgrid_engine.session import Session
from podgrid_engine.sources.save_limits import is_rendered, why_not_edit, why_not_rule
from podgrid_engine.support.errors import InputError


class JudgedOffer(NamedTuple):
    offer: RuleOffer
    # Why its rule could not be saved. Empty if nothing is known against it.
    why_not: str = ""


def judged_offers(session: Session, workload: Workload, *, rehearse: bool) -> list[JudgedOffer]:
    """As `offers_for`, with those that can be saved first."""
    offers = offers_for(session, workload, rehearse=rehearse)
    if not offers or not is_rendered(workload.document):
        return list(map(JudgedOffer, offers))
    judged = [_judged(session, workload, each, rehearse) for each in offers]
    if judged[0].why_not and (nearest := anti_affinity_offer(session, workload)):
        stand_in = _judged(session, workload, nearest, rehearse)
        judged = judged if stand_in.why_not else [stand_in, *judged]
    first, *others = sorted(judged, key=lambda each: bool(each.why_not))
    # Only a rehearsal tells what must be written along with a rule.
    is_open = not rehearse and not first.why_not
    return [
        first._replace(offer=replace(first.offer, provisional=is_open)),
        *(each._replace(offer=replace(each.offer, provisional=False)) for each in others),
    ]


def _judged(session: Session, workload: Workload, offer: RuleOffer, rehearse: bool) -> JudgedOffer:
    with suppress(InputError):
        why = why_not_rule(session, rule := offer.build(workload))
        if not why and rehearse and offer.step is Step.ADD and rule.slot is None:
            why = why_not_edit(session, preset_edit(session, rule))
        return JudgedOffer(offer, why)
    return JudgedOffer(offer)
