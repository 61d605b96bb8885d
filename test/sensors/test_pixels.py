import numpy as np
import pytest

from ros_ppo.sensors.pixels import depth_observation, image_observation
from ros_ppo.settings.sensors import ObservationSettings


@pytest.mark.parametrize("height, width", [(8, 8), (24, 16), (11, 13), (5, 6)])
@pytest.mark.parametrize("grayscale", [False, True])
def test_a_batch_gives_what_each_frame_gives_alone(height, width, grayscale):
    settings = ObservationSettings(width=8, height=8, grayscale=grayscale)
    frames = np.random.default_rng(0).integers(0, 256, (3, height, width, 3), np.uint8)
    for observe, batch in ((image_observation, frames), (depth_observation, frames[..., :1] / 40)):
        alone = np.concatenate([observe(each[None], settings) for each in batch])
        np.testing.assert_allclose(observe(batch, settings), alone, atol=1e-6)


def test_a_hole_in_a_depth_image_makes_nothing_look_further():
    metres = np.float32([[1, np.nan, 0, 0], [0, 1, np.nan, 0]])[None, ..., None]
    for unknown, shares in {"near": [0.25, 0], "far": [0.625, 1]}.items():
        settings = ObservationSettings(width=2, height=1, max_range=4, unknown=unknown)
        assert depth_observation(metres, settings).ravel().tolist() == shares
