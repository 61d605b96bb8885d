import math

import numpy as np
import pytest
import torch
from rollouts import exported
from torch.nn.functional import conv2d, pad

from ros_ppo.algorithms import PPO
from ros_ppo.models.encoders import ImageEncoder
from ros_ppo.settings import load_settings
from ros_ppo.settings.learning import PolicySettings
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec

SHAPES = [(32, 32, 3), (30, 41, 1), (84, 84, 4), (3, 2, 6)]


def by_convolutions(encoder, pixels):
    maps, (first, *later) = pixels.movedim(3, 1), encoder.convolutions
    sides = [math.isqrt(first.in_features // maps.shape[1]), *[2] * len(later)]
    cell = math.prod(sides)
    maps = pad(maps, (0, -maps.shape[3] % cell, 0, -maps.shape[2] % cell), value=-1)
    for layer, side in zip(encoder.convolutions, sides, strict=True):
        weight = layer.weight.view(layer.out_features, side, side, -1).movedim(3, 1)
        maps = conv2d(maps, weight, layer.bias, stride=side).relu()
    return encoder.norm(encoder.projection(maps.movedim(1, 3).flatten(1))).relu()


@pytest.mark.parametrize("channels", [(5,), (4, 6), (4, 5, 6)])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("shape", SHAPES)
def test_its_products_are_convolutions_on_pixels_from_minus_one(shape, dtype, channels):
    torch.manual_seed(0)
    spec = ObservationSpec(shape=shape, dtype=dtype)
    encoder = ImageEncoder(spec, PolicySettings(image_channels=channels))
    images = torch.randint(256, (3, *shape), dtype=torch.uint8)
    pixels = images / 127.5 - 1
    if dtype == "float32":
        images = pixels + 1
    torch.testing.assert_close(encoder(images), by_convolutions(encoder, pixels), atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_exported_actor_sees_the_last_pixel_of_any_size(shape):
    observations = {"image": ObservationSpec(shape=shape, dtype="uint8")}
    spec = Spec(observations=observations, action=ActionSpec(low=(-1,), high=(1,)))
    model = PPO(spec, load_settings()).model
    images = np.zeros((2, *shape), np.uint8)
    images[1, -1, -1] = 255
    commands = exported(model, spec).act({"image": images}).command
    expected = model.act({"image": torch.from_numpy(images)}, torch.zeros(2, model.memory_size))[0][
        :, :1
    ].detach()
    np.testing.assert_allclose(commands, expected, atol=1e-6)
    assert abs(commands[0] - commands[1]) > 1e-6
