import numpy as np

from ros_ppo.experience import Episode
from ros_ppo.runs.episode_log import MOST_CLIPS, EpisodeLog, FailureClips, Played
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec

CAMERA = ObservationSpec(shape=(4, 4, 3), dtype="uint8")
SPEC = Spec(observations={"image": CAMERA}, action=ActionSpec(choices=(2,)))


def test_the_first_failures_reach_the_reader_with_their_own_frames(tmp_path):
    clips, log = FailureClips(SPEC), EpisodeLog(tmp_path)
    endings = ["success"] + ["collision"] * (MOST_CLIPS + 1)
    for number, ending in enumerate(endings):
        for _ in range(2):
            clips.record(np.full((1, *CAMERA.shape), number, np.uint8))
        episode = Episode(ending=ending, length=2, terms={})
        log.write(Played(episode, clips.clip(episode)))
    read = list(EpisodeLog(tmp_path).unread())
    assert [each.episode.ending for each in read] == endings
    shown = [[frame.max() for frame in each.frames] for each in read]
    assert shown == [[], *([number] * 2 for number in range(1, MOST_CLIPS + 1)), []]
