"""Decides what counts in the score of a robot that is sent goals."""

from __future__ import annotations

import logging

from ros_ppo.experience import Ending, Episode

_log = logging.getLogger(__name__)
_ENDINGS: dict[str, Ending] = {"arrived": "success", "turning": "success", "failed": "timeout"}
_NOT_SCORED = ("refused", "cancelled", "replaced")


class TripResults:
    """Gives one result for each trip, even if its episodes were interrupted.

    The goal node stops a robot whose route is blocked, which interrupts the episode. The goal may
    then fail while no episode is running. That trip is a failure, although no episode failed.
    """

    def __init__(self) -> None:
        self._open: dict[int, list[Episode]] = {}  # The episodes so far of each unscored trip.
        self._states: dict[int, str] = {}

    def on_status(self, trip: int, state: str) -> None:
        # The status is latched, so a trip that is first seen at its end began before the scoring.
        if trip and trip not in self._states and state in ("waiting", "driving"):
            self._open[trip] = []
        if self._states.get(trip) not in _ENDINGS:
            self._states[trip] = state

    def on_episode(self, trip: int, episode: Episode) -> Episode | None:
        """Return the trip's result, unless this episode was only interrupted."""
        if trip not in self._open:
            return None
        self._open[trip].append(episode)
        return None if episode.ending == "interrupted" else self._close(trip, episode.ending)

    def ended_by_goal_node(self, driving: int | None) -> list[Episode]:
        """Return the results of ended trips, except the one whose episode is still `driving`."""
        results = []
        for trip in [each for each in self._open if each != driving]:
            if (state := self._states[trip]) in _ENDINGS:
                results.append(self._close(trip, _ENDINGS[state]))
            elif state in _NOT_SCORED or trip < max(self._states):
                del self._open[trip]
                _log.warning("goal %d is not scored: it was refused, cancelled or replaced", trip)
        return results

    def _close(self, trip: int, ending: Ending) -> Episode:
        episodes = self._open.pop(trip)
        names = dict.fromkeys(name for each in episodes for name in each.terms)
        terms = {name: sum(each.terms.get(name, 0.0) for each in episodes) for name in names}
        return Episode(ending=ending, length=sum(each.length for each in episodes), terms=terms)
