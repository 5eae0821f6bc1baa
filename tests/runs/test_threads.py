import threading
import time

from persona_test.runs import _threads
from persona_test.runs._threads import Workers


def results(work, count, **options):
    return dict(Workers(work, range(count), width=4, never_waited=lambda result: True, **options))


def test_jobs_that_wait_for_nothing_share_one_thread(monkeypatch):
    monkeypatch.setattr(_threads, "_SOLO_SECONDS", 2)
    everyone = threading.Barrier(4, timeout=30)

    def work(job):
        if job < 4:
            everyone.wait()
        time.sleep(0.001)
        return threading.get_ident()

    threads = results(work, 60, timeout=None)
    assert len({threads[job] for job in range(4)}) == 4
    assert len({threads[job] for job in range(4, 60)}) == 1


def test_the_others_return_when_the_lone_thread_has_to_wait():
    everyone = threading.Barrier(4, timeout=30)

    def work(job):
        try:
            return job < 40 or everyone.wait() >= 0
        except threading.BrokenBarrierError:
            return False

    assert results(work, 48, timeout=None) == dict.fromkeys(range(48), True)


def test_a_job_that_hangs_on_the_lone_thread_costs_only_itself():
    released = threading.Event()
    ended = results(lambda job: job != 20 or released.wait(30), 40, timeout=1)
    released.set()
    assert ended == {job: None if job == 20 else True for job in range(40)}
