"""The world at some moment of a placement, without replaying all that went before each time."""

from weakref import WeakKeyDictionary

from podgrid.engine.cluster.world import World
from podgrid.engine.interruption import paced
from podgrid.engine.placement.placement import Placement

_SHORTEST_STRIDE, _MOST_KEPT = 24, 32
# For each placement, its world after some numbers of events. Never changed: fork them.
_KEPT: WeakKeyDictionary[Placement, dict[int, World]] = WeakKeyDictionary()


def world_at(placement: Placement, moment: int) -> World:
    """A world of the caller's own, after the first `moment` events."""
    kept = _KEPT.setdefault(placement, {0: placement.start})
    mark = moment - moment % max(_SHORTEST_STRIDE, len(placement.events) // _MOST_KEPT)
    if mark not in kept:
        earlier = max(each for each in list(kept) if each < mark)
        kept[mark] = _replayed(placement, kept[earlier], earlier, mark)
    return _replayed(placement, kept[mark], mark, moment)


def _replayed(placement: Placement, world: World, start: int, stop: int) -> World:
    world = world.fork()
    for event in paced(placement.events[start:stop], every=32):
        world.apply(event)
    return world
