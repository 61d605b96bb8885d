"""An encoder that turns a scan into the robot's clearance at points a short way ahead."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import sector_edges
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings

# The points: radians to the left, and distances as shares of `max_range`.
_DIRECTIONS = (-1.2, -0.7, -0.3, 0.0, 0.3, 0.7, 1.2)
_DISTANCES = (0.13, 0.27, 0.47)
_FADE = 0.13  # The gap, as a share of `max_range`, at which a feature has fallen to 1 / e.
_TURN = 0.25  # The width in radians of the sector on each side of the forward sector.
_GAIN, _MAX_CLOSENESS = 3.0, 2.0
_OUT_OF_SIGHT = 1e3


class ClearanceEncoder(nn.Module):
    """Gives a feature for each point, for the forward sector, and for the sector on each side.

    A feature is `exp(-gap)`, with the gap to the nearest return. Given only the raw sectors, a
    network must learn to avoid a thin post in each sector separately, and often still hits it.
    Nothing here is trained. The buffers are saved, so a policy keeps the body that it trained with.
    """

    floors: Tensor
    slopes: Tensor
    squares: Tensor
    radii: Tensor

    def __init__(self, scan: ObservationSettings, settings: Settings) -> None:
        super().__init__()
        body, scale = body_of(settings.robot), scan.max_range
        # The disc that fits the front of the body. The scanner is at the origin.
        radius = body.half_width / scale
        centre = (body.front - body.half_width - settings.mounting(scan.topic).x) / scale
        stop = max(radius + centre, 0.0) + settings.guard.stop_gap / scale
        edges = torch.from_numpy(sector_edges(scan)).float()
        middles = (edges[:-1] + edges[1:]) / 2
        around = torch.polar(torch.tensor(_DISTANCES)[:, None], torch.tensor(_DIRECTIONS))
        points = centre + torch.cat([torch.zeros(1), around.flatten()])[:, None]
        cone = math.asin(radius / max(stop, radius))
        wedges = torch.tensor([[-cone - _TURN, -cone], [-cone, cone], [cone, cone + _TURN]])
        outside = (edges[1:] <= wedges[:, :1]) | (edges[:-1] >= wedges[:, 1:])
        # By the law of cosines, a return at `r` is `sqrt(r * (r - slope) + square)` from a point.
        slopes = 2 * points.abs() * (middles - points.angle()).cos()
        squares = points.abs().square().expand_as(slopes)
        self.register_buffer("slopes", torch.cat([slopes, torch.zeros(outside.shape)]))
        self.register_buffer("squares", torch.cat([squares, _OUT_OF_SIGHT * outside]))
        self.register_buffer("radii", torch.tensor([radius] * len(points) + [stop] * len(wedges)))
        self.register_buffer("floors", torch.full((scan.beams,), _OUT_OF_SIGHT))
        self._touching = max(radius - abs(centre), 0.0)
        self._beams, self.features = scan.beams, scan.frames * len(self.radii)

    def update(self, sectors: Tensor) -> None:
        """Start to use each sector that has had a reading. In those, unknown counts as contact.

        The other sectors are outside the scanner's view, and would always read as contact.
        """
        swept = (sectors.reshape(-1, self._beams) > 0).any(0)
        self.floors.masked_fill_(swept, self._touching)

    def forward(self, sectors: Tensor) -> Tensor:
        ranges = torch.maximum(sectors.reshape(-1, 1, self._beams), self.floors)
        squares = (ranges * (ranges - self.slopes) + self.squares).amin(-1)
        closeness = ((self.radii - squares.abs().sqrt()) / _FADE).exp().clamp(max=_MAX_CLOSENESS)
        return (_GAIN * closeness - 0.5).reshape(-1, self.features)
