"""Findings with their fixes and the text that those would change, for every output format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from podgrid.engine.edits import edited_documents
from podgrid.engine.errors import InputError
from podgrid.engine.findings.amending import amended
from podgrid.engine.findings.check import proven_fixes
from podgrid.engine.findings.finding import Finding, Fix
from podgrid.engine.model.inventory import Inventory
from podgrid.engine.session import Session
from podgrid.engine.sources.saving import SavePlan, plan_save, revisions_of


@dataclass(frozen=True)
class Offer:
    fix: Fix
    inventory: Inventory

    @cached_property
    def plan(self) -> SavePlan:
        """Empty for a text that the edit cannot be written into."""
        try:
            return plan_of(self.inventory, [self.fix])
        except InputError:
            return SavePlan((), ())


@dataclass(frozen=True)
class Reported:
    finding: Finding
    offers: Sequence[Offer]


def report(
    session: Session,
    inventory: Inventory,
    findings: Sequence[Finding],
    progress: Callable[[str], None],
    *,
    with_fixes: bool,
) -> list[Reported]:
    """`inventory` holds the objects that the fixes change."""
    reported = []
    for number, finding in enumerate(findings, 1):
        fixes = []
        if with_fixes:
            progress(f"Proving fixes: {number:,} of {len(findings):,} (--quick skips this)")
            fixes = proven_fixes(session, finding, amended)
        reported.append(Reported(finding, [Offer(fix, inventory) for fix in fixes]))
    return reported


def plan_of(inventory: Inventory, fixes: Iterable[Fix]) -> SavePlan:
    edited = edited_documents(inventory, (fix.edit for fix in fixes))
    return plan_save(revisions_of(inventory, edited))
