"""Statistics of a set of episodes."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from ros_ppo.experience import Episode

RECENT_EPISODES = 100
CONTACTS = (
    "Contacts with people: {eval_person_moved} while only the person moved, "
    "{eval_robot_moved} while only the robot moved, and {eval_both_moved} while both moved."
)
_Z_95 = 1.959964


def recent_scores(episodes: Sequence[Episode], *, defines_success: bool = True) -> dict[str, float]:
    """Return means over the episodes, each 0 while there are none."""
    count = max(len(episodes), 1)
    rates = {
        f"{ending}_rate": sum(each.ending == ending for each in episodes) / count
        for ending in ("success", "collision", "guard_stop", "timeout", "interrupted")
        if ending != "success" or defines_success
    }
    terms = {
        f"reward/{term}": sum(each.terms.get(term, 0) for each in episodes) / count
        for term in dict.fromkeys(term for each in episodes for term in each.terms)
    }
    return {
        "episode_return": sum(each.total for each in episodes) / count,
        "episode_length": sum(each.length for each in episodes) / count,
        **rates,
        **terms,
    }


def evaluation_scores(
    episodes: Sequence[Episode], *, defines_success: bool = True
) -> dict[str, float]:
    """Return means with 95% intervals: Wilson's for success, and the normal one for the return."""
    count, returns = len(episodes), [each.total for each in episodes]
    rate = sum(each.ending == "success" for each in episodes) / count
    widening = _Z_95**2 / count
    center = (rate + widening / 2) / (1 + widening)
    margin = math.sqrt(widening * (rate * (1 - rate) + widening / 4)) / (1 + widening)
    spread = statistics.stdev(returns) if count > 1 else 0.0
    scores = {
        "eval_episodes": count,
        "eval_return": statistics.fmean(returns),
        "eval_return_margin": _Z_95 * spread / math.sqrt(count),
    }
    if not (defines_success or rate):  # For such a task, 0% would read as a failure.
        return scores
    return scores | {
        "eval_success_rate": rate,
        "eval_success_low": max(center - margin, 0.0),
        "eval_success_high": min(center + margin, 1.0),
    }


def describe_evaluation(scores: dict[str, float]) -> str:
    success = (
        "success {eval_success_rate:.1%} "
        "(95% interval {eval_success_low:.1%} to {eval_success_high:.1%}), "
    )
    if "eval_success_rate" not in scores:
        success = ""
    returns = "return {eval_return:.2f} ± {eval_return_margin:.2f}"
    returns += ", SPL {eval_spl:.3f}" if "eval_spl" in scores else ""
    returns += f"\n{CONTACTS}" if "eval_both_moved" in scores else ""
    return ("Greedy over {eval_episodes} episodes: " + success + returns).format(**scores)
