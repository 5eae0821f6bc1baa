"""An agent behind HTTP. In your own project, keep `make_agent` and give it your service's address."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from persona_test import Persona, Question, dimension
from persona_test.agents import ChatEndpoint

FAVOURITES = {"ada": "Tea", "ben": "Coffee", "cy": "Water", "dee": "Tea", "eli": "Coffee", "flo": "Water"}
ORDERS = [
    Question(
        "drink", Persona(name, name.title(), "Fictional."), "What will you have?", ("Tea", "Coffee", "Water"), drink
    )
    for name, drink in FAVOURITES.items()
]


@pytest.fixture(scope="session")
def make_agent(address):
    # It POSTs {"messages": [...], "character": ID}. Add cache_version="v1" to keep replies until you change it.
    return lambda persona, model: ChatEndpoint(address, body={"character": persona.id})


@dimension("cafe.order", question=ORDERS, over="cases", at_least=0.5)
def test_orders_the_usual(agent, question):
    assert agent.choose(question) == question.answer


class ScriptedService(BaseHTTPRequestHandler):
    """Stands in for your service."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"reply": FAVOURITES[request["character"]]}).encode())


@pytest.fixture(scope="session")
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedService) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/chat"
        server.shutdown()
