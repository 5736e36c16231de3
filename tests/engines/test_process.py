"""The pocket model's own process, against the same model in this one."""

import threading
from dataclasses import replace

import pytest

from playground.engines import EngineChooser, PocketProcess, Sampled, Scored, ScoreRequest
from playground.engines.local import LocalEngine
from playground.errors import PlaygroundError
from tests import media
from tests.engines.servers.plain import POCKET
from tests.engines.servers.runs import asking, ids, request, run

ENDLESS = request(asking("Hello"), POCKET, temperature=1000, seed=2, max_tokens=5000)


@pytest.fixture(scope="module")
def engine():
    chooser = EngineChooser(pocket=PocketProcess())
    chooser.warm_up(POCKET)
    yield chooser.choose(POCKET)
    process = chooser.pocket.start().process
    process.stdin.close()  # As when its parent ends
    assert process.wait(60) == 0


def test_it_writes_and_scores_as_the_local_engine_does_while_another_run_is_open(engine):
    other = engine.generate(ENDLESS, stop := threading.Event())
    next(event for event in other if isinstance(event, Sampled))
    asked, local = (
        request(media.asking(media.picture(), "What is this?", max_soft_tokens=70), POCKET),
        LocalEngine(POCKET),
    )
    reply = ids(run(local, asked))
    assert ids(run(engine, asked)) == reply
    scoring = ScoreRequest(prompt=asked.prompt, continuation=reply)
    there, here = (
        [each.logprob for each in one.score(scoring, stop) if isinstance(each, Scored)] for one in (engine, local)
    )
    assert there == pytest.approx(here, abs=1e-4) and len(there) == len(reply)
    assert engine.label == local.label
    stop.set()
    assert not list(other)


def test_an_error_keeps_its_message(engine):
    with pytest.raises(PlaygroundError, match="has no token 1000000"):
        run(engine, replace(ENDLESS, continuation=[10**6]))


def test_a_process_that_dies_is_an_error_and_is_started_again(engine):
    events = engine.generate(ENDLESS, threading.Event())
    next(events)
    engine.start().process.kill()
    with pytest.raises(PlaygroundError, match="Run again"):
        list(events)
    assert ids(run(engine, request(asking("Hello"), POCKET)))
