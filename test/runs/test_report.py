import base64
import re

import pytest

from ros_ppo.cli.main import main
from ros_ppo.experience import Episode
from ros_ppo.runs.directory import RunDirectory, write_summary
from ros_ppo.runs.episode_log import Played
from ros_ppo.runs.evaluations import Evaluation
from ros_ppo.runs.report_charts import COLORS
from ros_ppo.settings import load_settings


def make_run(path, updates=2, warning=None, **parameters):
    directory = RunDirectory(str(path))
    if warning:
        directory.add_event(0, "warning", warning)
    directory.write_settings(load_settings(overrides=parameters))
    for update in range(1, updates + 1):
        figures = {"success_rate": update / 4, "episode_return": -1.5, "episodes": update}
        directory.add_metrics({"step": 1000 * update, "wall_time": 40.0 * update, **figures})
    directory.close()
    return path


def report(*runs):
    assert main(["report", *map(str, runs)]) == 0
    return (runs[0] / "report.html").read_text()


def notable_settings(page):
    return re.findall(r"<tr><td><code>(.*?)</code>", page.split("<details>")[0])


def test_a_run_in_progress_is_reported_from_its_whole_lines(tmp_path):
    run = make_run(tmp_path / "run", seed=5)
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"step": 30')
    (run / "clips").mkdir()
    (run / "clips" / "early.gif").write_bytes(b"GIF89a")
    page = report(run)
    for cell in ("in progress, or killed", "2,000", "0:01:20", "2", "50%", "-1.50"):
        assert f"<td>{cell}</td>" in page
    assert "last 100" not in page
    charts = re.findall(r'alt="Chart: (.*?)"', page)
    assert charts == ["Success rate", "Episode return", "Success rate, by time"]
    assert "data:image/gif;base64,R0lGODlh" in page
    assert notable_settings(page) == ["seed"]
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', page))


@pytest.mark.parametrize(
    ("summary", "state"),
    [
        ({"step": 2000, "finished": True}, "finished"),
        ({"step": 2000, "finished": False}, "stopped early"),
        ({"step": 1000, "finished": True}, "in progress, or killed"),
    ],
)
def test_the_state_follows_the_summary_unless_the_run_was_resumed(tmp_path, summary, state):
    write_summary(make_run(tmp_path), summary)
    assert f"<td>{state}</td>" in report(tmp_path)


def store_score(run, total, place, **about):
    evaluation = Evaluation(0.1)
    evaluation.add(Played(Episode(length=1, ending="success", terms={"success": total})))
    evaluation.store(
        run, {"place": place, "checkpoint": "best", "step": 2000, "episodes_asked": 1, **about}
    )


def headline_return(run):
    return re.findall(r"Greedy over .*? return (\d)", report(run))


@pytest.mark.parametrize(
    ("in_arena", "final_place", "place", "changed", "expected"),
    [
        (True, "arena", "arena", [], ["2"]),
        (True, None, "arena node", [], ["2"]),
        (True, "arena", "arena", ["arena.obstacles:=0"], ["1"]),
        (True, "arena", "gazebo", [], ["1"]),
        (True, None, "live", [], []),
        (False, "gazebo", "arena", [], ["1"]),
        (False, "gazebo", "live", [], ["1"]),
        (False, None, "arena", [], []),
        (False, None, "live", [], ["2"]),
    ],
)
def test_the_headline_is_a_score_on_the_runs_own_task(
    tmp_path, in_arena, final_place, place, changed, expected
):
    run = make_run(tmp_path, updates=0, **{"evaluation.arena": in_arena})
    if final_place:
        store_score(run, 1, final_place)
    store_score(run, 2, place, changed=changed)
    assert headline_return(run) == expected


def test_a_score_from_before_the_settings_changed_is_no_headline(tmp_path):
    directory = RunDirectory(str(tmp_path))
    directory.write_settings(load_settings())
    store_score(tmp_path, 1, "arena")
    directory.add_event(2000, "change", "arena.obstacles changed from 2 to 9")
    directory.close()
    assert headline_return(tmp_path) == []
    store_score(tmp_path, 2, "arena")
    assert headline_return(tmp_path) == ["2"]


def test_runs_are_compared_with_the_settings_that_differ(tmp_path):
    first = make_run(tmp_path / "a" / "run", seed=1, total_steps=5)
    second = make_run(tmp_path / "b" / "run", seed=2, total_steps=5)
    page = report(first, second)
    assert notable_settings(page) == ["seed"]
    assert "<title>ros_ppo: a/run, b/run</title>" in page
    chart = base64.b64decode(re.search(r'svg\+xml;base64,(.*?)"', page)[1]).decode()
    assert [color in chart for color in COLORS[:3]] == [True, True, False]


def test_names_and_settings_stay_text(tmp_path):
    run = make_run(
        tmp_path / "<b>{{ 1 }}", updates=0, warning="<i>frozen</i>", init_from="<script>"
    )
    page = report(run)
    assert not re.search("<(b|i|script)>", page)
    for text in ("&lt;b&gt;{{ 1 }}", "&lt;script&gt;", "&lt;i&gt;frozen", "no update yet"):
        assert text in page


@pytest.mark.parametrize("command", ["report", "export"])
def test_a_folder_with_no_run_is_refused_in_one_line(tmp_path, capsys, command):
    assert main([command, str(tmp_path)]) == 1
    assert re.fullmatch(r"error: .* is it a run directory\?\n", capsys.readouterr().err)
    assert list(tmp_path.iterdir()) == []
