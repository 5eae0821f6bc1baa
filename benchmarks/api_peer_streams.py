"""The least that a client can do: HTTP on bare asyncio streams, with no library, cache, record or report."""

import asyncio
import json
import re
from urllib.parse import urlsplit

from api_peer_suite import QUESTIONS, URL, WIDTH, messages, report, right_letter


async def ask_all(waiting):
    """On one connection. Gives the number of right answers."""
    address, right = urlsplit(URL), 0
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    for question in waiting:
        body = json.dumps({"model": "scripted", "messages": messages(question)}).encode()
        writer.write(b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        length = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        reply = json.loads(await reader.readexactly(int(length)))
        right += reply["choices"][0]["message"]["content"][-1] == right_letter(question)
    writer.close()
    return right


async def main():
    waiting = iter(QUESTIONS)
    report(sum(await asyncio.gather(*(ask_all(waiting) for _ in range(WIDTH)))) / len(QUESTIONS))


asyncio.run(main())
