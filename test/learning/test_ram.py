import pytest
import torch
from rollouts import VECTOR, small_settings

from ros_ppo import RosPpoError
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.ram import explaining_lack_of_memory
from ros_ppo.spec import ObservationSpec


def test_rollouts_too_large_for_the_host_are_refused_before_any_is_taken(tmp_path):
    camera = {"image": ObservationSpec(shape=(2000, 2000, 3), dtype="uint8")}
    learner = Learner(small_settings({"run_dir": str(tmp_path), "rollout.steps": 10**7}))
    with pytest.raises(RosPpoError, match="lower rollout.steps"):
        learner.start(VECTOR.model_copy(update={"observations": camera}))
    learner.finish()


def test_an_allocation_that_fails_is_explained():
    with (
        pytest.raises(RosPpoError, match=f"ran out of memory.*{2**60} bytes"),
        explaining_lack_of_memory(),
    ):
        torch.empty(2**58)
