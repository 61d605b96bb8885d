import pytest
import torch
from torch.nn.functional import conv2d

from ros_ppo.models.convolutions import HalvingConvolution, PatchConvolution


def assert_same(output, expected, inputs):
    weights = torch.randn_like(expected)
    ours, theirs = (torch.autograd.grad(y.relu_(), inputs, weights) for y in (output, expected))
    torch.testing.assert_close((output, ours), (expected, theirs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("sides", [(8, 8), (7, 10), (9, 5), (1, 2)])
def test_a_halving_convolution_has_torchs_outputs_and_gradients(sides):
    torch.manual_seed(0)
    layer, maps = HalvingConvolution(3, 5), torch.randn(4, 3, *sides, requires_grad=True)
    expected = conv2d(maps, layer.weight, layer.bias, stride=2, padding=1)
    assert_same(layer(maps), expected, [maps, *layer.parameters()])


def test_a_patch_convolution_sees_pixels_from_minus_one_to_one():
    torch.manual_seed(0)
    layer, pixels = PatchConvolution(3, 5, 4, 2 / 255), torch.randint(256, (4, 3, 9, 16)).byte()
    expected = conv2d(pixels / 127.5 - 1, layer.weight, layer.bias, stride=4)
    assert_same(layer(pixels), expected, [*layer.parameters()])
