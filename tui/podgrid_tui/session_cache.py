"""The few sessions that are worth keeping with their results: recent ones, and likely next ones."""

from collections.abc import Iterable
from contextlib import suppress
from operator import is_

from msgspec.structs import replace

from podgrid_engine.model.edits import Edit
from podgrid_engine.model.refusal import RefusedError
from podgrid_engine.session import Session, Step
from podgrid_engine.support.errors import InputError
from podgrid_engine.support.interruption import checkpoint

MOST_RECENT = 16


class SessionCache:
    """Background jobs use it too, so each field is replaced whole and never changed in place."""

    def __init__(self, session: Session) -> None:
        self.start_over(session)

    def start_over(self, session: Session) -> None:
        """Forget everything else, which was worked out for another loaded cluster."""
        # The one without steps is always kept, since one key flips to it or resets to it.
        self._first = session.reset()
        self._recent: tuple[Session, ...] = (session,)
        # The last that `apply` made, since an edit is validated, previewed and taken in a row.
        self._tried: tuple[Session, ...] = ()
        self._ahead: tuple[Session, ...] = ()

    def keep(self, session: Session) -> None:
        """Put it among the recent ones, in place of the oldest if there are enough."""
        others = (each for each in self._recent if not _has_steps(each, session, session.steps))
        self._recent = (session, *others)[:MOST_RECENT]

    def recall(self, session: Session) -> Session:
        """The same session, with its results if they are kept."""
        for known in (*self._recent, self._first):
            if _has_steps(known, session, session.steps):
                return replace(known, undone=session.undone, dropped=session.dropped)
        return session

    def apply(self, session: Session, step: Step) -> Session:
        """As `session.apply_in_outline`, with the results of a preview or of placing ahead."""
        steps = (*session.steps, step)
        for known in (*self._tried, *self._ahead):
            last = known.steps[-1]
            if _has_steps(known, session, (*session.steps, last)) and last == step:
                return replace(known, steps=steps)
        after = session.apply_in_outline(step)
        self._tried = (after,)
        return after

    def place_ahead(self, session: Session, edits: Iterable[Edit], *, more: bool = False) -> None:
        """Place edits that may come next, so that applying an equal one takes no time.

        They take the place of those that were placed ahead before, unless they are `more`.
        """
        ahead = self._ahead if more else ()
        for edit in edits:
            checkpoint()
            with suppress(InputError, RefusedError):
                after = self.apply(session, edit)
                # A cluster that was built anew takes as much memory as this one.
                if after.awaits_build or after.cluster.nodes is not session.cluster.nodes:
                    return
                self._ahead = ahead = (*ahead, after)
                _ = after.placement


def _has_steps(known: Session, like: Session, steps: tuple[Step, ...]) -> bool:
    """Whether it is these very steps, on the cluster that `like` has loaded."""
    return (
        known.loaded is like.loaded
        and known.base is like.base
        and len(known.steps) == len(steps)
        and all(map(is_, known.steps, steps))
    )
