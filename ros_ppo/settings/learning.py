"""Parameters of the learner."""

from typing import Annotated, Literal

from pydantic import Field

from ros_ppo.settings.group import (
    Count,
    CountOrZero,
    Fraction,
    Group,
    NonNegative,
    Positive,
    Steps,
    Width,
)


class RolloutSettings(Group):
    """How experience reaches the learner."""

    steps: Steps = 512
    """New steps in one PPO update, rounded up to whole segments, and to a segment per collector."""
    episodes: Annotated[CountOrZero, Field(le=100_000)] = 0
    """If above 0, an update takes this many whole episodes in place of `rollout.steps`."""
    segment_steps: Annotated[Count, Field(le=1_000_000)] = 64
    """Steps that a collector sends in one piece of experience."""
    max_lag: CountOrZero = 4
    """Updates by which experience may be out of date. 0 makes a lock-step run repeatable."""
    backlog_steps: Count = 4096
    """Steps that a collector holds while it cannot reach the learner. Older ones are lost."""
    compress: Literal["auto", "always", "never"] = "auto"
    """Lossless compression of experience. `auto` compresses in real time, not in lock-step."""


class PolicySettings(Group):
    """The networks."""

    hidden_sizes: Annotated[tuple[Width, ...], Field(max_length=16)] = (128,)
    """Widths of the hidden layers of the actor, and of the critic."""
    activation: Literal["tanh", "relu", "elu"] = "tanh"
    """Activation of those layers."""
    image_channels: Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)] = (16, 32)
    """Channels of each convolution in an image encoder."""
    image_features: Width = 128
    """Features that an image encoder gives."""
    memory: Literal["auto", "none", "gru", "lstm"] = "auto"
    """A recurrent layer. `auto` is a GRU for PPO with a camera, which sees only what is ahead."""
    memory_size: Width = 64
    """Width of the recurrent layer."""
    remember_action: bool = True
    """The memory also holds the last continuous action. Without it a greedy policy oscillates."""
    hints: bool = False
    """In the arena, PPO's camera actor also learns to predict where the goal and obstacles are."""
    initial_std: Positive = 0.75
    """Exploration noise at the start, where the action's range is -1 to 1."""
    noise_correlation: Annotated[Fraction, Field(lt=1)] = 0.5
    """Correlation of the exploration noise between steps, off policy. PPO's is always 0."""

    def memory_kind(self, *, has_camera: bool) -> str:
        return ("gru" if has_camera else "none") if self.memory == "auto" else self.memory


class PpoSettings(Group):
    """Proximal policy optimisation."""

    learning_rate: Positive = 1e-3
    """Adam's step size at the start of the run."""
    schedule: Literal["linear", "constant"] = "linear"
    """`linear` lowers the learning rate to 0 at `total_steps`."""
    final_std: NonNegative = 0.0
    """With `linear`, a bound on the exploration noise falls to this. 0 sets no such bound."""
    gamma: Fraction = 0.98
    """Discount. The policy looks about 1 / (1 - gamma) steps ahead."""
    gae_lambda: Fraction = 0.9
    """0 trusts the critic, 1 trusts the rewards that followed."""
    clip_range: Positive = 0.2
    """How far an update may move an action's probability, as a ratio."""
    entropy_bonus: NonNegative = 0.002
    """Weight of the reward for staying random."""
    saturation_weight: NonNegative = 0.04
    """Weight of a penalty on mean actions beyond their bounds, where noise explores nothing."""
    value_weight: NonNegative = 3.0
    """Weight of the critic's loss, which also trains the encoders that the actor shares."""
    hint_weight: NonNegative = 8.0
    """Weight of the error in predicting the hints."""
    epochs: Annotated[Count, Field(le=1000)] = 2
    """Passes over the steps of an update, new and reused."""
    reused_rollouts: Annotated[CountOrZero, Field(le=1000)] = 3
    """Earlier rollouts that an update learns from again, beside its own. Saves steps, costs CPU."""
    minibatch_size: Steps = 128
    """Steps in a minibatch."""
    minibatches: Annotated[CountOrZero, Field(le=100_000)] = 0
    """If above 0, the number of minibatches in an epoch, in place of `ppo.minibatch_size`."""
    sampling: Literal["auto", "steps", "chunks", "sequences"] = "auto"
    """What a minibatch is made of. `auto` is `chunks` with memory, and `steps` without."""
    chunk_length: Annotated[Count, Field(le=10_000)] = 16
    """Steps in a chunk, which is how far gradients flow back through memory."""
    max_grad_norm: Positive = 0.5
    """Longer gradients are scaled down to this norm."""
    target_kl: NonNegative = 0.08
    """An update stops early at 1.5 times this divergence. 0 never stops."""
    normalize_advantages: bool = True
    """Scale each rollout's advantages to mean 0 and deviation 1."""
    normalize_values: bool = True
    """Let the critic predict returns scaled to mean 0 and deviation 1."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Number type for training the built-in CNN. `auto` is bfloat16 on a CPU that has it."""


class Td7Settings(Group):
    """TD7, the off-policy algorithm."""

    learning_rate: Positive = 6e-4
    """Adam's step size."""
    weight_decay: NonNegative = 0.3
    """AdamW's weight decay. It prevents overfitting to a few thousand steps."""
    gamma: Fraction = 0.95
    """Discount."""
    batch_size: Annotated[Count, Field(le=100_000)] = 64
    """Transitions in a gradient step."""
    updates_per_step: Annotated[Positive, Field(le=1000)] = 2.0
    """Gradient steps for each step of the robot. In real time, an upper limit."""
    n_step: Annotated[Count, Field(le=1000)] = 3
    """Rewards summed before the critic's estimate takes over."""
    outcome_weight: Fraction = 0.5
    """How far a value target is raised to the return that really followed, if that was higher."""
    random_steps: CountOrZero = 500
    """Steps of random actions before learning starts. Recorded driving counts towards them."""
    exploration_noise: Positive = 0.1
    """The least noise on the actions while collecting, where their range is -1 to 1."""
    entropy_bonus: NonNegative = 0.02
    """Reward for wider exploration noise, which the actor then learns. At 0 the noise is fixed."""
    target_noise: NonNegative = 0.2
    """Noise on the target policy's actions, with no entropy bonus. With one, it has its own."""
    target_noise_clip: NonNegative = 0.5
    """Bound on that noise."""
    target_period: Count = 50
    """Gradient steps between copies to the target and fixed networks."""
    actor_period: Count = 2
    """Gradient steps of the critics for each one of the actor."""
    hidden_size: Width = 96
    """Width of the hidden layers and of the embeddings."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Number type for training the built-in CNN. `auto` is bfloat16 on a CPU that has it."""
    reward_model_weight: NonNegative = 1.0
    """Weight of predicting the reward's terms, which trains the image encoders."""
    saturation_weight: NonNegative = 0.003
    """Weight of the penalty that keeps the actor from sticking to a bound of its actions."""
    cloning_weight: NonNegative = 0.5
    """Weight of the behaviour-cloning term on recorded steps. It fades with their share."""
    cloning_margin: NonNegative = 1.0
    """How far the critics must rank a recorded action above others. It fades in the same way."""
    checkpoint_after: CountOrZero = 750_000
    """From this step on, a policy is assessed unchanged before it becomes the one to deploy."""
    checkpoint_episodes: Count = 20
    """Episodes in such an assessment. It ends early once one is worse than the best policy's."""


class ReplaySettings(Group):
    """The replay buffer of TD7, and of any other off-policy algorithm."""

    capacity: Annotated[Count, Field(le=1_000_000_000)] = 100_000
    """Transitions kept."""
    prioritized: bool = True
    """Sample in proportion to priority. False samples uniformly."""
    alpha: NonNegative = 0.4
    """Priority is `max(|TD error|, min_priority) ** alpha`."""
    min_priority: Positive = 1.0
    """See `replay.alpha`. It is also where the Huber loss turns from square to linear."""


class AugmentSettings(Group):
    """Random changes to the images that the learner trains on."""

    shift: Annotated[CountOrZero, Field(le=256)] = 0
    """Largest shift, in pixels; TD7 uses at least 2. It blurs how far away things are."""
    brightness: Fraction = 0.0
    """Largest relative change of brightness."""
    color: Fraction = 0.0
    """Largest relative change of each colour channel."""
    noise: Fraction = 0.0
    """Deviation of pixel noise, as a share of the full range."""


class DemonstrationSettings(Group):
    """Recorded driving, from `ros-ppo import-bag`."""

    path: str = ""
    """The imported file. It seeds TD7's replay buffer, or pre-trains PPO's policy."""
    gradient_steps: Annotated[CountOrZero, Field(le=10_000_000)] = 3000
    """Gradient steps on it before the robot first moves."""
