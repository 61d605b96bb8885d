import pytest

from ros_ppo.runs.scores import describe_evaluation

SCORES = {"eval_episodes": 50, "eval_return": 500, "eval_return_margin": 0}
NO_SUCCESS = {"eval_success_rate": 0, "eval_success_low": 0, "eval_success_high": 0.07}


@pytest.mark.parametrize(
    ("task", "success"),
    [({}, "success 0% (95% interval 0% to 7%), "), ({"env_id": "CartPole-v1"}, "")],
)
def test_no_success_is_a_score_for_a_robot_and_not_for_a_gym_task(task, success):
    text = describe_evaluation(SCORES | NO_SUCCESS | task)
    assert text == f"Greedy over 50 episodes: {success}return 500.00 ± 0.00"
