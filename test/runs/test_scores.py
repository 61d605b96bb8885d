import pytest

from ros_ppo.runs.scores import describe_evaluation

SCORES = {"eval_episodes": 50, "eval_return": 500, "eval_return_margin": 0}
NO_SUCCESS = {"eval_success_rate": 0, "eval_success_low": 0, "eval_success_high": 0.07}


@pytest.mark.parametrize(
    ("scored", "success"), [(NO_SUCCESS, "success 0.0% (95% interval 0.0% to 7.0%), "), ({}, "")]
)
def test_success_is_described_wherever_it_was_scored(scored, success):
    text = describe_evaluation(SCORES | scored)
    assert text == f"Greedy over 50 episodes: {success}return 500.00 ± 0.00"
