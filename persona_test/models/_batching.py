"""Fills the cache through a provider's batch API. An open batch is noted in the cache, so a restart waits for it."""

import dataclasses
import threading
from collections.abc import Mapping

from persona_test.core.seeding import digest
from persona_test.models._backend import Request
from persona_test.models._budget import Ledger
from persona_test.models._entries import stored
from persona_test.models._source import Source
from persona_test.models._throttle import number_from_environment
from persona_test.models.cache import Entry, ReplyCache
from persona_test.models.remote import BatchApi

_DISCOUNT = 0.5
# OpenAI takes 50,000 requests or 200 MB.
_MOST_REQUESTS = 10_000


def fill_from_batches(source: Source, api: BatchApi, cache: ReplyCache, ledger: Ledger, stop: threading.Event) -> None:
    caller, queue = source.caller, source.queue or {}
    note_key = digest("open batch", source.identity)

    def note(batch: str) -> None:
        cache.put(note_key, Entry(kind="remembered", value=batch), model=caller.name)

    def collect(batch: str) -> float:
        while (replies := api.results(batch)) is None:
            if stop.wait(number_from_environment("PERSONA_BATCH_WAIT", 20)):
                return 0.0
        spent = 0.0
        for key, reply in replies.items():
            whole_price = caller.priced(queue.get(key) or Request(messages=()), reply).cost
            cost = None if whole_price is None else whole_price * _DISCOUNT
            cache.put(key, Entry(kind="reply", value=stored(dataclasses.replace(reply, cost=cost))), model=caller.name)
            ledger.count_made(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, cost=cost, dropped=())
            spent += cost or 0.0
        note("")
        return spent

    if (left_open := cache.get(note_key)) and left_open.value:
        collect(left_open.value)
    # A reply that came and was of no use is left to a live run, which can adapt its request.
    missing = [key for key in queue if cache.get(key) is None]
    for start in range(0, len(missing), _MOST_REQUESTS):
        requests = {key: queue[key] for key in missing[start : start + _MOST_REQUESTS]}
        highest = _highest_cost(source, requests, ledger)
        if highest:
            ledger.reserve(highest)
        batch = api.submit(requests)
        note(batch)
        ledger.settle(highest, collect(batch))


def _highest_cost(source: Source, requests: Mapping[str, Request], ledger: Ledger) -> float:
    costs = [source.caller.highest_cost(request) for request in requests.values()]
    if None in costs and ledger.is_strict:
        raise source.caller.stop(f"--persona-max-cost needs the price of {source.caller.name}: --persona-price IN,OUT.")
    return _DISCOUNT * sum(cost or 0.0 for cost in costs)
