"""Draws the tutorial's picture: what a colour camera sees, and what the policy makes of it."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from ros_ppo.acting.actor import Actor
from ros_ppo.resources import shipped
from ros_ppo.runs.evaluations import SCORE_SEED
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.colour import ColourRanges
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.task import ArenaTask

HOMES, STEPS = 6, 35


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a policy of camera.yaml")
    parser.add_argument("output")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    settings, actor = load_settings(shipped("config/camera.yaml")), Actor.load(args.model)
    task, arena, view = (
        ArenaTask(settings, HOMES, SCORE_SEED + args.seed),
        settings.arena,
        actor.vision.view,
    )
    task.see_with(actor.vision)
    for _ in range(STEPS):
        task.step(actor.act(task.observation).command)
    colour = ColourRanges(Camera.of(arena.camera, arena.width, arena.height), view)
    views = np.array([colour.redrawn(frame) for frame in task.arena.frames()])
    scan, half = task.arena.scan(topic="ranges"), view.field_of_view / 2
    figure = Figure((12, 3.5), layout="constrained")
    above, below = figure.subplots(2, HOMES, height_ratios=(2, 3))
    for number, ranges in enumerate(actor.vision(views)):
        above[number].imshow(views[number], extent=(half, -half, view.bottom, view.top))
        above[number].plot(view.bearings(), -np.arctan(1 / ranges), "r.", markersize=2)
        points = np.nan_to_num(scan.metres[number], posinf=99) * np.exp(1j * scan.bearings)
        colours = np.where(scan.in_view[number], "red", "grey")
        below[number].scatter(-points.imag, points.real, 3, colours)
        below[number].add_patch(Circle((0, 0), settings.robot.radius))
        below[number].set(xlim=(-2.5, 2.5), ylim=(-1, 4), aspect="equal")
    for axes in (*above, *below):
        axes.set(xticks=[], yticks=[])
    figure.savefig(args.output, dpi=90)


if __name__ == "__main__":
    main()
