"""The colour camera's network: trained, stored, exported and taught."""

import numpy as np
import onnxruntime
import pytest

from ros_ppo import RosPpoError
from ros_ppo.acting.actor import Actor
from ros_ppo.acting.deployed import load_policy
from ros_ppo.acting.vision import Vision
from ros_ppo.learning.pretrain import pretrain
from ros_ppo.learning.vision import VisionLearner, range_errors
from ros_ppo.resources import shipped
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.export import export
from ros_ppo.settings import load_settings
from ros_ppo.settings.layers import Layers
from ros_ppo.sim.arena.labelled_frames import labelled_frames

FILE = shipped("config/camera.yaml")
SHORT = {"total_steps": 64, "rollout.steps": 64, "arena.buildings": 1, "episode.max_steps": 100}


def run(folder, changes=None, file=FILE, episodes=0):
    given = {**SHORT, "pretrain.frames": 64, "run_dir": str(folder), **(changes or {})}
    return pretrain(Layers.of([file], given), episodes)


def test_it_learns_ranges_from_generated_frames():
    settings = load_settings(FILE, {"pretrain.frames": 3072})
    learner, (views, true) = VisionLearner(settings, None), labelled_frames(settings, [1], 512, 1)
    before = range_errors(0.3 * Vision(learner.model)(views), 0.3 * true)
    learner.learn_generated(*labelled_frames(settings, [0], 3072, 1))
    after = range_errors(0.3 * Vision(learner.model)(views), 0.3 * true)
    assert after["range_error"] < 0.2 and after["range_error"] < before["range_error"] / 2


def test_one_file_holds_both_networks(tmp_path):
    assert run(tmp_path / "run", episodes=2)["eval_episodes"] == 2
    export(tmp_path / "run", path := tmp_path / "camera.onnx")
    actor, saved = Actor.load(path), Checkpoints(tmp_path / "run").load()
    views = np.random.default_rng(0).integers(256, size=(2, 64, 96, 3), dtype=np.uint8)
    seen = {k: np.ones((2, *each.shape), np.float32) for k, each in actor.spec.observations.items()}
    session = onnxruntime.InferenceSession(path)
    action, ranges = session.run(["action", "vision.ranges"], {**seen, "vision.view": views})
    assert np.allclose(action, actor.act(seen).command) and np.allclose(ranges, actor.vision(views))
    assert np.allclose(ranges, Vision(saved.vision)(views))


def test_a_resumed_run_keeps_what_it_has_learned_to_see(tmp_path):
    run(tmp_path)
    before = Checkpoints(tmp_path).load()
    run(tmp_path, {"total_steps": 128})
    after = Checkpoints(tmp_path).load()
    assert after.record["step"] == 128 and after.vision == before.vision
    with pytest.raises(RosPpoError, match="arena.camera.*use that run's values"):
        run(tmp_path, {"arena.camera.height": 0.5, "total_steps": 192})


def test_a_colour_camera_needs_a_policy_that_was_trained_with_one(tmp_path):
    run(tmp_path / "run", file=shipped("config/depth.yaml"))
    export(tmp_path / "run", path := tmp_path / "depth.onnx")
    with pytest.raises(RosPpoError, match="the model was not trained with one"):
        load_policy(load_settings(FILE, {"model": str(path)}))
