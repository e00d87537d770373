"""Say the goal, get the rules."""

from podgrid.engine.goals.apart import ApartFrom, Near
from podgrid.engine.goals.goal import Goal
from podgrid.engine.goals.proposal import Proposal, propose
from podgrid.engine.goals.survival import KeepQuorum, Survive

__all__ = ["ApartFrom", "Goal", "KeepQuorum", "Near", "Proposal", "Survive", "propose"]
