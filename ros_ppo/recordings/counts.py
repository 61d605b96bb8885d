"""Counts which commands of a recording were used, and why the others were not."""

from __future__ import annotations

from collections import Counter, defaultdict


class CommandCounts:
    """Each command is either part of a step that is kept, or skipped for a reason."""

    def __init__(self) -> None:
        self.clipped = 0
        self._commands = self._undecided = self._kept = 0
        self._skipped: Counter[str] = Counter()
        self._stretched: defaultdict[str, list[float]] = defaultdict(list)

    def add(self) -> None:
        """Count a command. The next `keep` or `skip` applies to it."""
        self._commands += 1
        self._undecided += 1

    def keep(self) -> None:
        self._kept, self._undecided = self._kept + self._undecided, 0

    def skip(self, reason: str) -> None:
        self._skipped[reason] += self._undecided
        self._undecided = 0

    def stretched(self, topic: str, seconds: float) -> None:
        self._stretched[topic].append(seconds)

    def lines(self) -> list[str]:
        lines = [f"used {self._kept} of {self._commands} commands"]
        lines += [
            f"skipped {count}: {reason}" if count else f"cut an episode: {reason}"
            for reason, count in self._skipped.most_common()
        ]
        lines += [
            f"{len(each)} steps waited for {topic}, and lasted {sum(each) / len(each):.2f} s each"
            for topic, each in self._stretched.items()
        ]
        if self.clipped:
            lines.append(f"{self.clipped} commands were changed to the nearest allowed action")
        return lines
