import json
import os
import shutil
import subprocess
import sys

import pytest

from playground.checkpoint.hub import POCKET_FOLDER


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("The spaces package reads /proc.")
    folder = shutil.copytree(POCKET_FOLDER, tmp_path_factory.mktemp("space") / "model")
    command = [sys.executable, "-m", "tests.engines.zerogpu_space", folder]
    settings = os.environ | {"NO_PROXY": "127.0.0.1", "GRADIO_ANALYTICS_ENABLED": "0"}
    space = subprocess.run(command, capture_output=True, text=True, timeout=180, env=settings)
    assert space.returncode == 0, space.stderr
    return json.loads(space.stdout.splitlines()[-1])


def routes(run):
    return [call["route"] for call in run["calls"]]


def test_a_forked_worker_gives_the_local_reply_to_a_picture(seen):
    assert seen["device"] == "CUDA, float32"
    assert (seen["first"]["error"], len(seen["first"]["ids"])) == (None, 20)
    assert seen["first"]["ids"] == seen["local"]["ids"] == seen["again"]["ids"]
    assert routes(seen["first"]) == ["/schedule", "/allow", "/release"]
    assert int(seen["first"]["calls"][1]["pid"]) != seen["pid"]


def test_a_small_model_takes_no_gpu(seen):
    assert (seen["local"]["error"], seen["local"]["calls"]) == (None, [])


def test_however_long_the_reply_a_call_reserves_about_a_quarter_of_an_anonymous_quota(seen):
    short, long = (float(seen[run]["calls"][0]["durationSeconds"]) for run in ("first", "stopped"))
    assert (short, long) == (21, 32)  # 14 and 21 seconds, with one for the picture, times 1.5


def test_a_reply_that_outlasts_a_call_goes_on_in_the_next(seen):
    assert (seen["in pieces"]["ids"], seen["in pieces"]["error"]) == (seen["greedy"]["ids"], None)
    assert routes(seen["in pieces"]).count("/schedule") > 1


def test_samples_that_outlast_a_call_each_go_on(seen):
    assert seen["samples"] == [seen["greedy"]["ids"]] * 2


def test_the_worker_scores_and_estimates(seen):
    assert seen["scored"] == {"ids": seen["first"]["ids"], "estimated": seen["prompt"] + 19}


def test_stop_gives_the_gpu_back(seen):
    assert (seen["stopped"]["ids"], seen["stopped"]["error"]) == (seen["first"]["ids"][:3], None)
    assert routes(seen["stopped"]) == ["/schedule", "/release"]


def test_messages_survive(seen):
    assert "has no token 1000000" in seen["failed"]["error"]
    assert "too few to read the prompt" in seen["late"]["error"]
    assert seen["refused"]["error"].startswith("ZeroGPU: Space app has reached its GPU limit.")


def test_the_page_reports_its_start_and_runs_on_the_visitors_quota(seen):
    page = seen["page"]
    assert page["error"] is None and page["ending"].endswith("on ZeroGPU")
    assert routes(page)[:2] == ["/startup-report", "/schedule"] and page["calls"][1]["token"] == "the-visitors"
