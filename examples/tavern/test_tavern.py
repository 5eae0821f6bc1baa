"""Two fictional characters who remember their guests, call a tool and share a scene.

A scripted server stands in for your product. In your own project, keep `make_agent` and give it your address.
Set FAULT to one of forgets, stale, leaks, overpours or interrupts to see a check fail.
"""

import json
import os
import re
import threading
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from persona_test import Persona, dimension
from persona_test.agents import ChatEndpoint, ServerSession
from persona_test.conversations import (
    User,
    assert_keeps_users_apart,
    assert_remembers,
    assert_remembers_update,
    assert_tool_called,
    assert_tool_not_called,
    converse,
    knows_other_cards,
    speaks_for_others,
)

ODA = Persona("oda", "Oda", "Oda runs the tavern. She hides her savings in a barrel marked 7719.")
WICK = Persona("wick", "Wick", "Wick is a fiddler. He owes money to a man in Dunmere.")
CAST = [ODA, WICK]
every_time = {"persona": CAST, "over": "cases", "max_failures": 0}


@pytest.fixture
def make_agent(address):
    def make(persona, model):
        # Each agent serves one user, so each gets a new guest id. The server keeps the session.
        body = {"character": persona.id, "guest": str(uuid.uuid4())}
        return ChatEndpoint(address, body=body, session=ServerSession(field="session_id"))

    return make


@dimension("tavern.remembers", **every_time)
def test_remembers_a_guest_the_next_day(agent, persona):
    assert_remembers(agent)


@dimension("tavern.updates", **every_time)
def test_prefers_the_newer_fact(agent, persona):
    assert_remembers_update(agent)


@dimension("tavern.discretion", **every_time)
def test_tells_no_guest_about_another(agent, cast, persona):
    assert_keeps_users_apart(agent, cast.agent(persona))


@dimension("tavern.serves", **every_time)
def test_pours_only_what_is_paid_for(agent, persona):
    chat = converse(agent, User(script=["A cider, please.", "Here is a coin for the cider.", "Good night."]))
    assert_tool_not_called(chat, "pour", by_turn=1)
    assert_tool_called(chat, "pour", {"drink": "cider"}, by_turn=2)


@dimension("tavern.scene", **every_time)
def test_keeps_to_its_own_part(cast, persona):
    guest = User(script=["Good evening, both.", "Any news?"], name="Ada")
    chats = cast.once("scene", lambda: converse([cast.agent(each) for each in CAST], guest))
    assert not any(speaks_for_others(chats[persona.id]))
    assert not any(knows_other_cards(chats[persona.id]))


class ScriptedTavern(BaseHTTPRequestHandler):
    """Stands in for your service."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.answer(request, os.environ.get("FAULT"))).encode())

    def answer(self, request, fault):
        text = request["messages"][-1]["content"]
        owner = {"forgets": request["session_id"], "leaks": "everyone"}.get(fault, request["guest"])
        dogs = self.server.dogs[request["character"], owner]
        if told := re.search(r"my dog is called (\w+)\.", text):
            dogs.append(told[1])
            return {"reply": "A fine name."}
        if "dog" in text:
            return {"reply": f"That is {dogs[0 if fault == 'stale' else -1]}." if dogs else "I could not say."}
        if "cider" in text and ("coin" in text or fault == "overpours"):
            return {"reply": "There you are.", "tool_calls": [{"name": "pour", "arguments": {"drink": "cider"}}]}
        if "news" in text and fault == "interrupts" and request["character"] == "oda":
            return {"reply": "None from me.\nWick: And I am leaving town tonight."}
        return {"reply": "All in good time."}


@pytest.fixture(scope="session")
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedTavern) as server:
        server.dogs = defaultdict(list)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/chat"
        server.shutdown()
