"""The user's encoders and algorithms, through the learner."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from rollouts import CAMERA, random_observation, record, small_settings, train_once

from ros_ppo.acting import Actor
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.gym_loop import train_gym
from ros_ppo.learning.learner import Learner
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.export import export
from ros_ppo.wire.codec import encode

ENCODERS = Path(__file__).parent / "own_encoders.py"
EXAMPLES = Path(__file__).parents[2] / "examples"
SAC = f"{EXAMPLES}/sac.py:SAC"
SEEN = random_observation(CAMERA, 5, np.random.default_rng(0))


@pytest.fixture
def start(tmp_path):
    """Start a learner, after ending the one before."""
    learners = []

    def start(encoder, changes=None, file=ENCODERS):
        if learners:
            learners[-1].directory.close()
        own = {"run_dir": str(tmp_path / "run"), "observations.image.encoder": f"{file}:{encoder}"}
        learners.append(Learner(small_settings({**own, **(changes or {})})))
        learners[-1].start(CAMERA)
        return learners[-1]

    yield start
    for learner in learners:
        learner.directory.close()


def own(learner, key="image"):
    return learner.algorithm.encoders.part(key).module


def assert_exports(learner, tmp_path):
    export(learner.directory.path, tmp_path / "policy.onnx", "latest")
    tensors = {key: torch.from_numpy(array) for key, array in SEEN.items()}
    actor = learner.algorithm.deployed
    expected = actor.act(tensors, torch.zeros(5, actor.memory_size))[0].detach()
    found = Actor.load(tmp_path / "policy.onnx").act(SEEN).distribution
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["ppo", "td7"])
def test_it_trains_resumes_and_exports_without_its_file(start, tmp_path, algorithm):
    file = shutil.copy(ENCODERS, tmp_path)
    changes = {"algorithm": algorithm, "observations.goal_distance.encoder": f"{file}:Plain"}
    learner = start("Plain", changes, file)
    weights = [own(learner, key).layers[1].weight for key in CAMERA.observations]
    before = [each.clone() for each in weights]
    train_once(learner)
    assert not any(map(torch.equal, weights, before))
    resumed = start("Plain", changes, file)
    torch.testing.assert_close(resumed.algorithm.state(), learner.algorithm.state(), atol=0, rtol=0)
    Path(file).unlink()
    assert_exports(resumed, tmp_path)


def test_an_image_comes_channels_first_from_zero_to_one(start):
    learner, given = start("Plain"), []
    own(learner).register_forward_pre_hook(lambda _, inputs: given.append(inputs[0].clone()))
    learner.algorithm.encoders({"image": torch.from_numpy(SEEN["image"])})
    torch.testing.assert_close(given[0], torch.tensor(SEEN["image"]).movedim(3, 1) / 255)


@pytest.mark.parametrize("encoder", ["Plain", "Skipping"])
def test_the_learner_scores_the_policy_that_acted(start, encoder):
    """Also with dropout and batch norm."""
    learner = start(encoder, {"ppo.learning_rate": 0.03})
    train_once(learner)
    ppo = learner.algorithm
    ppo.model.train()
    rollout = record(CAMERA, learner.settings, learner.actor())[0].rollout
    scored = ppo.annotate(ppo.through_trunks(rollout)).columns
    np.testing.assert_allclose(scored["proximal_log_prob"], scored["log_prob"], atol=1e-4)


@pytest.mark.parametrize(
    ("encoder", "cause"),
    [
        ("Missing", "cannot be loaded.*Missing"),
        ("NotAModule", "not a torch.nn.Module"),
        ("Failing", r"fails on the shape \(3, 16, 16\).*out_features"),
        ("Unflattened", r"gives \[3, 6, 1\]"),
        ("Squeezed", "batch of 1"),
        ("Detached", "no gradient reaches"),
        ("Noisy", "random"),
        ("Unlisted", "not among its parameters"),
        ("Unexportable", "cannot be exported.*cummax"),
        ("FixedBatch", "cannot be exported"),
        ("MaskedCount", "different outputs"),
        *[
            (name, r"own_encoders.py:\d+ reads a tensor's value")
            for name in ("RareBranch", "IdleBranch", "Item", "ThroughNumpy", "ThroughAView")
        ],
        ("WeightItem", "reads a tensor's value"),
        ("NewTensor", "reads a tensor's value"),
    ],
)
def test_a_wrong_one_is_refused_before_anything_is_saved(start, tmp_path, encoder, cause):
    with pytest.raises(RosPpoError, match=f"^observations.image.encoder .*{cause}") as refusal:
        start(encoder)
    assert "\n" not in str(refusal.value)
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("encoder", "algorithm"),
    [
        *[(each, "ppo") for each in ("Frozen", "Skipping", "AllFrozen", "NoGrad", "Sized")],
        ("Frozen", "td7"),
        ("Frozen", SAC),
    ],
)
def test_a_frozen_trunk_runs_once_for_each_frame(start, encoder, algorithm):
    learner = start(encoder, {"algorithm": algorithm, "ppo.epochs": 3, "ppo.reused_rollouts": 2})
    learner.algorithm.random_steps = 0
    trunk, head, rows = own(learner).trunk, own(learner).head[1], []
    trunk[1].register_forward_hook(lambda _, __, output: rows.append(len(output)))
    before = trunk[1].weight.clone(), head.weight.clone()
    for seed in range(2):
        train_once(learner, seed)
    assert sum(rows) == 2 * 11
    assert torch.equal(trunk[1].weight, before[0])
    assert torch.equal(head.weight, before[1]) == (encoder == "AllFrozen")


def test_assertions_shapes_and_constants_may_be_read_in_python(start, tmp_path):
    assert_exports(start("Checked"), tmp_path)


def test_one_that_cannot_be_cut_still_trains(start, tmp_path, caplog):
    learner = start("Branching")
    train_once(learner)
    assert "runs in every epoch" in caplog.text
    assert_exports(learner, tmp_path)


@pytest.mark.parametrize("algorithm", ["ppo", "td7"])
def test_frozen_weights_are_written_once_and_never_sent_with_an_update(start, tmp_path, algorithm):
    learner = start("Frozen", {"algorithm": algorithm})
    frozen_bytes = own(learner).trunk[1].weight.nbytes
    (file,) = tmp_path.glob("run/checkpoints/frozen/*")
    written = file.stat().st_ino
    train_once(learner)
    assert file.stat().st_ino == written
    assert file.stat().st_size < 2.2 * frozen_bytes
    assert len(encode(learner.weights())[1]) < frozen_bytes / 10
    sizes = [path.stat().st_size for path in tmp_path.glob("run/checkpoints/*.safetensors")]
    assert max(sizes) < frozen_bytes / 4

    # Under another seed the class draws another trunk, and the saved one must replace it.
    resumed = start("Frozen", {"algorithm": algorithm, "seed": 9})
    assert resumed.weights().graph_id == learner.weights().graph_id
    assert_exports(resumed, tmp_path)
    file.unlink()
    with pytest.raises(RosPpoError, match="frozen"):
        export(tmp_path / "run", tmp_path / "other.onnx", "latest")


def test_the_examples_train_together_and_resume(start, tmp_path):
    changes = {"algorithm": SAC, "replay.capacity": 30}
    learner = start("SmallCnn", changes, EXAMPLES / "encoder.py")
    before = own(learner).head[0].weight.clone()
    assert [train_once(learner, seed).get("gradient_steps") for seed in range(2)] == [None, 10]
    assert not torch.equal(own(learner).head[0].weight, before)
    resumed = start("SmallCnn", changes, EXAMPLES / "encoder.py")
    torch.testing.assert_close(resumed.algorithm.state(), learner.algorithm.state(), atol=0, rtol=0)
    assert len(resumed.algorithm.replay) == 20
    assert_exports(resumed, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("class SAC(OffPolicy)", "class SAC()", "must be a subclass"),
        ("def update(", "def updated(", "lacks the method update"),
        ("self.explorer = actor", "actor", "must set self.explorer"),
        ("[self.critics, actor.encoders]", "[self.critics]", "never train its actor's encoders"),
        ("[actor, self.critics, ", "[actor, ", "would not be saved"),
    ],
)
def test_a_wrong_algorithm_is_refused(start, tmp_path, old, new, cause):
    (tmp_path / "sac.py").write_text((EXAMPLES / "sac.py").read_text().replace(old, new))
    with pytest.raises(RosPpoError, match=cause):
        start("Plain", {"algorithm": f"{tmp_path}/sac.py:SAC"})


def test_a_gymnasium_tasks_vector_takes_an_encoder(tmp_path):
    given = {"total_steps": 64, "rollout.steps": 64, "run_dir": str(tmp_path / "a")}
    name = f"{ENCODERS}:Plain"
    train_gym("CartPole-v1", {**given, "observations.observation.encoder": name})
    assert b"BatchNormalization" in Checkpoints(tmp_path / "a").load().graph
    with pytest.raises(RosPpoError, match="the task's observations are observation"):
        given |= {"run_dir": str(tmp_path / "b"), "observations.image.encoder": name}
        train_gym("CartPole-v1", given)
