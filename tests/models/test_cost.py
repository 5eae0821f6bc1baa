"""The cost limit, and the dry run that estimates a cost."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from persona_test.core.errors import CostLimitReached, FatalModelError
from persona_test.models import ModelPool, Reply, TryAgain
from tests.support.scripted import ScriptedBackend, pool_of
from tests.support.server import ScriptedServer, completion

# Free input, and a cent for each token of output.
PRICES = (0, 10_000)


def said(text):
    return [{"role": "user", "content": str(text)}]


def test_concurrent_calls_never_overspend_and_what_was_paid_for_is_kept(tmp_path):
    def run(max_cost):
        with ModelPool(cache_dir=tmp_path, max_cost=max_cost, prices=PRICES) as pool, ThreadPoolExecutor(16) as threads:
            futures = [threads.submit(pool.model(f"{server.model}#v1"), said(n), max_tokens=10) for n in range(30)]
            errors = [future.exception() for future in futures if future.exception()]
            return pool.usage(), errors

    with ScriptedServer(lambda messages: completion("A", output_tokens=5), latency=0.01) as server:
        usage, errors = run(0.62)
        # A call costs 0.05 and can cost 0.10. After 11, 0.55 is spent and another might not fit.
        assert (len(server.requests), usage["cost"]) == (11, pytest.approx(0.55))
        assert len(errors) == 19
        assert all(isinstance(error, CostLimitReached) and "cost limit of $0.62" in str(error) for error in errors)
        usage, errors = run(10)
        assert (usage["made"], usage["cached"], errors) == (19, 11, [])


def test_a_limit_needs_a_price_but_not_for_cached_replies(tmp_path):
    backend = ScriptedBackend(lambda messages: "A")
    backend.pinned = True
    pool_of(backend, cache_dir=tmp_path).model("m")(said(1))
    model = pool_of(backend, cache_dir=tmp_path, max_cost=1).model("m")
    with pytest.raises(FatalModelError, match="--persona-price IN,OUT"):
        model(said(2))
    assert (model(said(1)), len(backend.requests)) == ("A", 1)


def test_a_model_in_this_process_is_free():
    backend = ScriptedBackend(lambda messages: Reply(text="A", output_tokens=5))
    backend.in_process = True
    pool = pool_of(backend, cache_mode="off", max_cost=0, prices=PRICES)
    assert (pool.model("m")(said(1)), pool.usage()["cost"]) == ("A", 0)


def test_a_server_that_reports_no_usage_is_not_free():
    pool = pool_of(ScriptedBackend(lambda messages: "four"), cache_mode="off", prices=PRICES)
    pool.model("m")(said(1), max_tokens=10)
    assert pool.usage()["cost"] == pytest.approx(0.04)


@pytest.mark.parametrize(("cause", "tries"), [("garbled", 2), ("rate limit", 8)])
def test_only_failures_that_may_be_billed_count_against_the_limit(cause, tries):
    def fail(messages):
        raise TryAgain("Failed.", cause=cause)

    backend = ScriptedBackend(fail)
    with pytest.raises(Exception, match="cost limit" if cause == "garbled" else "Gave up"):
        pool_of(backend, cache_mode="off", max_cost=0.25, prices=PRICES).model("m")(said(1), max_tokens=10)
    assert len(backend.requests) == tries


def test_a_dry_run_counts_calls_and_neither_makes_nor_stores_them(tmp_path):
    backend = ScriptedBackend(lambda messages: "real", weigh=lambda prompt, labels: 1 / 0)
    backend.pinned = True
    pool_of(backend, cache_dir=tmp_path).model("m")(said("old"))
    for _ in range(2):
        with pool_of(backend, cache_dir=tmp_path, prices=PRICES, max_cost=0.01, dry_run=True) as pool:
            model = pool.model("m")
            assert model(said("old")) == "real"
            assert model(said("x" * 400), max_tokens=10) == model(said("x" * 400), max_tokens=10) != "real"
            assert model.weigh([said("")], "AB") == [[math.log(0.5)] * 2]
            usage = pool.usage()
        assert (usage["made"], usage["cached"], usage["input_tokens"], usage["output_tokens"]) == (2, 2, 108, 11)
        assert usage["cost"] == pytest.approx(0.11)
    assert len(backend.requests) == 1


@pytest.mark.parametrize("part", [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "input_image"}])
def test_an_image_is_reserved_for(part):
    backend = ScriptedBackend(lambda messages: "A")
    model = pool_of(backend, cache_mode="off", max_cost=0.01, prices=(1, 0)).model("m")
    assert model([{"role": "user", "content": [{"type": "text", "text": "Look."}]}]) == "A"
    with pytest.raises(CostLimitReached):
        model([{"role": "user", "content": [part]}])
    assert len(backend.requests) == 1


def test_the_first_call_does_not_go_alone_where_no_limit_can_be_passed():
    together = threading.Barrier(40, timeout=30)
    model = pool_of(ScriptedBackend(lambda messages: str(together.wait())), cache_mode="off", concurrency=40).model("m")
    with ThreadPoolExecutor(40) as threads:
        assert len(set(threads.map(model, map(said, range(40))))) == 40
