"""An encoder that reads a scan as the room that the robot would have, a little way ahead."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import sector_edges
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings

# The places: radians to the left, and distances as shares of `max_range`.
_DIRECTIONS = (-1.2, -0.7, -0.3, 0.0, 0.3, 0.7, 1.2)
_DISTANCES = (0.13, 0.27, 0.47)
_FADE = 0.13  # The gap, as such a share, at which a feature has fallen to 1 / e.
_TURN = 0.25  # Radians beside the way ahead that a turn soon brings into it.
_GAIN, _MOST = 3.0, 2.0
_OUT_OF_SIGHT = 1e3


class ClearanceEncoder(nn.Module):
    """Gives a feature for each place, and for the way ahead and each side of it.

    Each is `exp(-gap)` to the nearest return. From the sectors themselves a network must learn
    what a thin post means in each one apart, and goes on grazing them. Nothing here is trained,
    but all is saved, so that weights keep the body that they learned with.
    """

    floors: Tensor
    slopes: Tensor
    squares: Tensor
    radii: Tensor

    def __init__(self, scan: ObservationSettings, settings: Settings) -> None:
        super().__init__()
        body, scale = body_of(settings.robot), scan.max_range
        # The disc that fits the nose of the body. The scanner is at the origin.
        radius = body.half_width / scale
        centre = (body.front - body.half_width - settings.mounting(scan.topic).x) / scale
        stop = max(radius + centre, 0.0) + settings.guard.stop_gap / scale
        edges = torch.from_numpy(sector_edges(scan)).float()
        middles = (edges[:-1] + edges[1:]) / 2
        around = torch.polar(torch.tensor(_DISTANCES)[:, None], torch.tensor(_DIRECTIONS))
        places = centre + torch.cat([torch.zeros(1), around.flatten()])[:, None]
        cone = math.asin(radius / max(stop, radius))
        wedges = torch.tensor([[-cone - _TURN, -cone], [-cone, cone], [cone, cone + _TURN]])
        outside = (edges[1:] <= wedges[:, :1]) | (edges[:-1] >= wedges[:, 1:])
        # By the law of cosines, a return at `r` is `sqrt(r * (r - slope) + square)` from a place.
        slopes = 2 * places.abs() * (middles - places.angle()).cos()
        squares = places.abs().square().expand_as(slopes)
        self.register_buffer("slopes", torch.cat([slopes, torch.zeros(outside.shape)]))
        self.register_buffer("squares", torch.cat([squares, _OUT_OF_SIGHT * outside]))
        self.register_buffer("radii", torch.tensor([radius] * len(places) + [stop] * len(wedges)))
        self.register_buffer("floors", torch.full((scan.beams,), _OUT_OF_SIGHT))
        self._touching = max(radius - abs(centre), 0.0)
        self._beams, self.features = scan.beams, scan.frames * len(self.radii)

    def update(self, sectors: Tensor) -> None:
        """Begin to heed each sector that has had a reading. There, unknown is a touch.

        The rest lie outside the scanner's sweep, and would hide all else for good.
        """
        swept = (sectors.reshape(-1, self._beams) > 0).any(0)
        self.floors.masked_fill_(swept, self._touching)

    def forward(self, sectors: Tensor) -> Tensor:
        ranges = torch.maximum(sectors.reshape(-1, 1, self._beams), self.floors)
        squares = (ranges * (ranges - self.slopes) + self.squares).amin(-1)
        closeness = ((self.radii - squares.abs().sqrt()) / _FADE).exp().clamp(max=_MOST)
        return (_GAIN * closeness - 0.5).reshape(-1, self.features)
