"""What every goal can do."""

from typing import ClassVar

from podgrid_engine.findings.context import CheckContext
from podgrid_engine.findings.finding import Suggestions
from podgrid_engine.model.workload import Workload


class Goal:
    """What the user wants of one workload. Each method judges it as if it were newly created."""

    __slots__ = ()

    # The node label whose values it is about.
    key: str
    # Goals are met in this order, so that the rule for one may serve the next as well.
    rank: ClassVar[int]

    @property
    def title(self) -> str:
        raise NotImplementedError

    def proof(self, context: CheckContext, workload: Workload) -> str:
        """What the hard rules guarantee, if that meets the goal. Otherwise empty."""
        raise NotImplementedError

    def lack(self, context: CheckContext, workload: Workload) -> str:
        """A sentence on why no rule can meet the goal, if that is plain. Otherwise empty."""
        raise NotImplementedError

    def steps(self, context: CheckContext, workload: Workload) -> Suggestions:
        """Edits that may meet the goal, the best first."""
        raise NotImplementedError
