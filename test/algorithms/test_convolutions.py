import pytest
import torch
from torch.nn.functional import conv2d

from ros_ppo.models.convolutions import HalvingConvolution, PatchConvolution


def assert_same(output, expected, inputs):
    weights = torch.randn_like(expected)
    ours, theirs = (torch.autograd.grad(y, inputs, weights) for y in (output, expected))
    torch.testing.assert_close((output, ours), (expected, theirs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("sides", [(8, 8), (7, 10), (9, 5), (1, 2)])
def test_a_halving_product_has_the_convolutions_outputs_and_gradients(sides, batch):
    torch.manual_seed(0)
    layer, maps = HalvingConvolution(3, 5), torch.randn(3, *sides, batch, requires_grad=True)
    expected = conv2d(maps.movedim(3, 0), layer.weight, layer.bias, stride=2, padding=1).relu()
    assert_same(layer.by_product(maps).movedim(3, 0), expected, [maps, *layer.parameters()])


@pytest.mark.parametrize("way", ["forward", "by_product"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("shape", [(4, 9, 16, 3), (1, 8, 11, 1), (2, 4, 4, 6)])
def test_a_patch_convolution_sees_pixels_from_minus_one_to_one(shape, dtype, way):
    torch.manual_seed(0)
    layer, images = PatchConvolution(shape[3], 5, 4, 2 / 255), torch.randint(256, shape).to(dtype)
    pixels = images.movedim(3, 1)
    output = layer(pixels) if way == "forward" else layer.by_product(images).movedim(3, 0)
    expected = conv2d(pixels / 127.5 - 1, layer.weight, layer.bias, stride=4).relu()
    assert_same(output, expected, [*layer.parameters()])
