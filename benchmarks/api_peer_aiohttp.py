"""The floor: a bare client with no cache, record or report."""

import asyncio

import aiohttp
from api_peer_suite import QUESTIONS, URL, WIDTH, messages, report, right_letter


async def main():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=WIDTH)) as session:

        async def ask(question):
            body = {"model": "scripted", "messages": messages(question)}
            async with session.post(f"{URL}/chat/completions", json=body) as response:
                return (await response.json())["choices"][0]["message"]["content"][-1] == right_letter(question)

        report(sum(await asyncio.gather(*map(ask, QUESTIONS))) / len(QUESTIONS))


asyncio.run(main())
