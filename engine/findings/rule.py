"""What a rule is. To add one, put a subclass in a file of its own under `rules/`."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from functools import cache
from typing import ClassVar

from podgrid.engine.findings import rules
from podgrid.engine.findings.finding import Finding
from podgrid.engine.findings.scene import Scene
from podgrid.engine.interruption import paced

# Depths: a rule that only reports a symptom; one that says what is in the way; one that says why
# that is; one that finds the slip in the manifest. Add a little to outrank a rule of the same sort.
SYMPTOM, OBSTACLE, CAUSE, MISTAKE = 0, 10, 20, 30


class FindingRule:
    """A subclass's docstring is its explanation: one line, then what goes wrong and why."""

    id: ClassVar[str]
    # One cause gives one finding: a finding is dropped if every symptom that it `explains` is also
    # explained, in the same workload, by a finding of a deeper rule.
    depth: ClassVar[int] = CAUSE
    # Whether it needs simulations of its own, which a quick check leaves out.
    rehearses: ClassVar[bool] = False
    # Whether its fixes are proved on a workload created anew, or on the rollout that they start.
    proves_from_scratch: ClassVar[bool] = True

    def check(self, scene: Scene) -> Iterable[Finding]:
        """The findings in `scene.workloads`, which a proof narrows to the few that it touches."""
        raise NotImplementedError

    def gain(self, finding: Finding, before: Scene, after: Scene) -> str:
        """What a proven fix achieves that the new layout does not show."""
        return ""

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self) or ""

    @property
    def summary(self) -> str:
        return self.explanation.partition("\n")[0]


@cache
def all_rules() -> Mapping[str, FindingRule]:
    """By id."""
    found = {}
    for entry in paced(pkgutil.iter_modules(rules.__path__, f"{rules.__name__}.")):
        for _, each in inspect.getmembers(importlib.import_module(entry.name), inspect.isclass):
            if issubclass(each, FindingRule) and each.__module__ == entry.name:
                found[each.id] = each()
    return dict(sorted(found.items()))
