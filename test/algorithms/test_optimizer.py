import copy

import pytest
import torch

from ros_ppo.algorithms.optimizer import FlatAdam


@pytest.mark.parametrize(("max_norm", "decay"), [(None, 0), (0.1, 0), (100.0, 0), (None, 0.3)])
def test_takes_the_steps_of_torchs_adamw_and_clipping(max_norm, decay):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 2), torch.nn.Flatten(), torch.nn.Linear(16, 1))
    theirs = copy.deepcopy(ours)
    flat = FlatAdam(ours.parameters())
    plain = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=decay)
    for scale in (1, 5, 0.1, 2):
        images = scale * torch.randn(8, 3, 3, 3)
        loss = ours(images).square().mean()
        gradients = torch.autograd.grad(loss, list(ours.parameters()))
        flat.step(torch.cat([each.flatten() for each in gradients]), 0.01, max_norm, decay=decay)
        plain.zero_grad()
        theirs(images).square().mean().backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm)
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
