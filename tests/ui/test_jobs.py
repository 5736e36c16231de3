"""A job runs only while its client follows it, and no visitor can fill the queue or the memory."""

import asyncio
import json
import os
import sys
import threading
import time

import pytest
from gradio.queueing import Queue

from playground import limits
from playground.errors import PlaygroundError
from playground.ui.cards import Card
from playground.ui.jobs import Jobs, QueuedJob
from playground.ui.sessions import SessionExpired, Sessions
from scripts.client import Tab, card, desk
from tests.scripted import WAIT, Scripted
from tests.serving import eventually, serving


@pytest.fixture(scope="module")
def server():
    engine = Scripted()
    with serving(model="pocket", public=True, engines={"pocket": engine}) as url:
        yield url, engine


def start(tab):
    return tab.call("start", kind="reply", desk=desk(card("Hi")))["job"]


def test_hanging_up_stops_a_silent_run(server):
    url, engine = server
    engine.say([WAIT])
    updates = Tab(url).run(desk(card("Hi")))
    next(updates)
    eventually(lambda: engine.running)
    updates.close()
    eventually(lambda: not engine.running)


def test_nothing_runs_that_nobody_follows(server):
    url, engine = server
    engine.say("a<turn|>")
    tab = Tab(url)
    job = start(tab)
    for path in ("queue/join", "call/page_job"):
        assert tab.http.post(f"gradio_api/{path}", json={"data": [job], "session_hash": job}).status_code == 404
    list(Tab(url).run(desk(card("Other"))))
    assert ["Other" in request.prompt.text for request in engine.requests] == [True]


def test_a_run_drafts_from_the_last_reply_of_its_own_tab_alone(server):
    url, engine = server
    engine.say("a<turn|>", "b<turn|>", "c<turn|>")
    one, other = Tab(url), Tab(url)
    for tab in (one, other, one):
        list(tab.run(desk(card("Hi"))))
    first = engine.requests[0].prompt.checkpoint.vocabulary.ids("a<turn|>")
    assert [request.earlier for request in engine.requests] == [[], [], [first]]


def test_a_tab_has_one_job_and_a_job_runs_once(server):
    url, engine = server
    engine.say("a<turn|>")
    tab = Tab(url)
    *earlier, last = [start(tab) for _ in range(40)]
    assert "a" in list(tab.follow(last))[-1]["reply"]["html"]
    for job in [*earlier, last]:
        with pytest.raises(RuntimeError, match="expired"):
            list(tab.follow(job))
    assert len(engine.requests) == 1


def test_waiting_jobs_know_their_place_and_leave_the_queue_with_their_client(server):
    url, engine = server
    engine.say([WAIT, "a<turn|>"], "b<turn|>")
    first = Tab(url).run(desk(card("Hi")))
    next(first)

    def waiting():
        tab = Tab(url)
        with tab.http.stream("POST", "page/updates", json={"job": start(tab)}) as events:
            yield from (json.loads(line.removeprefix("data: ")) for line in events.iter_lines() if line)

    second, third = waiting(), waiting()
    assert [next(second), next(third)] == [{"rank": 0}, {"rank": 1}]
    second.close()
    eventually(lambda: next(third) == {"rank": 0})
    engine.go.set()
    assert "<p>b</p>" in list(third)[-2]["reply"]["html"] and len(engine.requests) == 2


def test_a_crash_is_reported_and_frees_the_queue(server):
    url, engine = server
    engine.say([ZeroDivisionError()], "a<turn|>")
    with pytest.raises(RuntimeError, match="failed"):
        list(Tab(url).run(desk(card("Hi"))))
    assert list(Tab(url).run(desk(card("Hi"))))[-1]["reply"]["error"] is None


def added(jobs, tab, share, send=None):
    job = QueuedJob(tab=tab, size=int(limits.JOBS_BYTES * share), updates=iter(()), stop=threading.Event(), send=send)
    jobs.add(job, is_operator=False)
    return job


def test_large_jobs_leave_room_for_small_ones_and_a_live_one_is_never_dropped():
    jobs = Jobs()
    followed = [added(jobs, tab, 0.25, print) for tab in "abc"]
    with pytest.raises(PlaygroundError, match="too much work"):
        added(jobs, "d", 0.25)
    assert not any(each.stop.is_set() for each in [added(jobs, "e", 0.01), *followed])


def test_jobs_that_nobody_follows_give_way_and_expire(monkeypatch):
    jobs = Jobs()
    forgotten = [added(jobs, tab, 0.25) for tab in "abcd"]
    assert [each.stop.is_set() for each in forgotten] == [True, False, False, False]
    monkeypatch.setattr(limits, "UNFOLLOWED_JOB_SECONDS", -1)
    added(jobs, "e", 0.01)
    assert all(each.stop.is_set() for each in forgotten)


def test_of_jobs_that_replace_each_other_only_the_first_and_the_last_reach_the_queue():
    jobs, submitted = Jobs(), []

    async def submit(job_id):
        submitted.append(job_id)
        while job_id != ids[-1] or len(ids) < 40:
            await asyncio.sleep(0.01)
        return True

    async def follow(job_id):
        return [event async for event in jobs.follow(job_id, submit)]

    async def flood():
        followers = []
        for _ in range(40):
            ids.append(added(jobs, "tab", 0.001).id)
            followers.append(asyncio.create_task(follow(ids[-1])))
            await asyncio.sleep(0)
        await asyncio.gather(*followers)

    ids = []
    asyncio.run(flood())
    assert set(submitted) - {ids[0]} == {ids[-1]}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a priority for each thread.")
def test_a_visitors_upload_has_a_lower_priority_than_a_key_press(server, monkeypatch):
    (url, _), seen = server, []
    opened = Sessions.open
    monkeypatch.setattr(Sessions, "open", lambda *arguments: seen.append(os.nice(0)) or opened(*arguments))
    tab = Tab(url)
    tab.http.post(f"page/attach?tab={tab.name}&name=a.png", content=b"")
    tab.call("stream", desk=desk(card("Hi")))
    assert seen == [min(os.nice(0) + 10, 19), os.nice(0)]


def test_idle_sessions_and_the_oldest_of_too_many_are_forgotten(monkeypatch):
    sessions = Sessions(10**9)
    first, second = sessions.open("first"), sessions.open("second")
    for number in range(1998):
        sessions.open(str(number))
    assert sessions.open("first") is first
    sessions.open("one too many")
    assert sessions.open("second") is not second
    later = time.monotonic() + 3601
    monkeypatch.setattr(time, "monotonic", lambda: later)
    sessions.open("other")
    assert sessions.open("first") is not first


def test_greedy_tabs_push_out_only_each_other():
    sessions = Sessions(1_000_000)
    sessions.open("modest").add_card("key", Card(), 3000)
    for number in range(50):
        sessions.open(f"greedy {number % 10}").add_media(str(number), "x" * 200_000)
    assert sessions.open("modest").cards(["key"])
    assert sum(sessions.open(f"greedy {number}").size for number in range(10)) <= 1_000_000


def test_a_card_does_not_keep_a_dropped_file_alive():
    session = Sessions(100_000).open("tab")
    session.add_media("old", "x" * 30_000)
    session.add_card("key", Card(), 3000)
    session.add_media("new", "y" * 30_000)
    with pytest.raises(SessionExpired):
        session.cards(["key"])


def test_gradios_queue_still_sleeps_by_the_attribute_that_we_set():
    assert "sleep_when_free" in Queue.start_processing.__code__.co_names


def test_the_pages_own_thought_budget_is_not_called_unapplied(server):
    url, engine = server
    engine.say("a<turn|>")
    *_, last = Tab(url).run(desk(card("Hi"), settings={"thought_budget": 5}, request='{"stop": "x"}'))
    [notice] = last["reply"]["notices"]
    assert notice.split("`")[1::2] == ["stop"]
