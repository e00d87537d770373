"""What a check is. To add one, put a subclass in a file of its own under `checks/`."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache
from typing import ClassVar

from podgrid_engine.findings import checks
from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.finding import Finding
from podgrid_engine.support.collector import importing
from podgrid_engine.support.interruption import paced

# How deep a check looks: it reports a symptom, says what is in the way, says why that is, or finds
# the mistake in the manifest. Add a little to outrank another check of the same sort.
SYMPTOM, OBSTACLE, CAUSE, MISTAKE = 0, 10, 20, 30


class Topic(StrEnum):
    """The headings under which docs/checks.md lists the checks, in order."""

    REFUSALS = "Refusals"
    POD_SELECTORS = "Pod selectors"
    TOPOLOGY_KEYS = "Topology keys"
    NODE_RULES = "Node rules"
    PENDING_PODS = "Pending pods"
    LAYOUTS = "Layouts"
    ROLLOUTS_AND_DRAINS = "Rollouts and drains"
    LUCK_AND_OUTAGES = "Luck and outages"
    OPERATORS_AND_VOLUMES = "Operators and volumes"
    AUTOSCALERS = "Autoscalers"
    SEVERAL_CLUSTERS = "Several clusters"


class Check:
    """Finds one kind of fault.

    A subclass's docstring is the only explanation that users get, in docs/checks.md and in SARIF.
    It is Markdown: one summary line, what goes wrong and why, the fix, and last a fenced YAML
    example. After changing one, run `python scripts/generate_reference.py`.
    """

    id: ClassVar[str]
    topic: ClassVar[Topic]
    # One cause gives one finding: a finding is dropped if every symptom that it `explains` is also
    # explained, in the same workload, by a finding of a deeper check.
    depth: ClassVar[int] = CAUSE
    # Whether it needs simulations of its own, which a quick check leaves out.
    rehearses: ClassVar[bool] = False
    # False if it gives only warnings and notes. A proof that looks for new errors then skips it.
    finds_errors: ClassVar[bool] = True
    # Whether its fixes are proved on a recreated workload, or on the rollout that they start.
    proves_from_scratch: ClassVar[bool] = True

    def check(self, context: CheckContext) -> Iterable[Finding]:
        """The findings in `context.workloads`, which a proof narrows to the few that it touches."""
        raise NotImplementedError

    def recheck(self, finding: Finding, context: CheckContext) -> Iterable[Finding]:
        """For a proof, which looks for one finding. A slow check may leave out all the others."""
        return self.check(context)

    def gain(self, finding: Finding, before: CheckContext, after: CheckContext) -> str:
        """What a proven fix achieves that the new layout does not show."""
        return ""

    @property
    def explanation(self) -> str:
        """The whole docstring, as Markdown."""
        return inspect.getdoc(self) or ""

    @property
    def summary(self) -> str:
        return self.explanation.partition("\n")[0]

    @property
    def description(self) -> str:
        """The explanation without its example, with each paragraph on one line."""
        prose = self.explanation.partition("\n\n```")[0]
        return "\n\n".join(" ".join(each.split()) for each in prose.split("\n\n"))


@cache
def all_checks() -> Mapping[str, Check]:
    """By id."""
    found = {}
    for entry in paced(pkgutil.walk_packages(checks.__path__, f"{checks.__name__}.")):
        with importing():
            module = importlib.import_module(entry.name)
        for _, each in inspect.getmembers(module, inspect.isclass):
            if issubclass(each, Check) and each.__module__ == entry.name:
                found[each.id] = each()
    return dict(sorted(found.items()))
