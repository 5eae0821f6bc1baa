"""Models that answer by a Python function, in this process."""

from types import SimpleNamespace

from persona_test.models import Backend, ModelPool, Reply


class ScriptedBackend(Backend):
    """`reply(messages)` gives text or a Reply. `weigh(messages, labels)` gives one prompt's log-probabilities."""

    def __init__(self, reply, *, weigh=None):
        self._reply, self._weigh = reply, weigh
        self.can_weigh = weigh is not None
        self.requests = []

    @property
    def identity(self):
        return {"route": "scripted"}

    def generate(self, request):
        self.requests.append(request)
        reply = self._reply(request.messages)
        return reply if isinstance(reply, Reply) else Reply(text=reply)

    def weigh(self, prompts, labels):
        return [self._weigh(prompt, labels) for prompt in prompts]


def pool_of(backend, **options):
    """A pool in which every name leads to this back end."""
    return ModelPool(hook=SimpleNamespace(pytest_persona_backend=lambda name: backend), **options)


def scripted_model(reply=lambda messages: "A", *, weigh=None, role="model", seed=0):
    """A model with no cache. Its `.requests` are the Requests that it got."""
    backend = ScriptedBackend(reply, weigh=weigh)
    model = pool_of(backend, cache_mode="off", seed=seed, concurrency=64).model("scripted", role)
    model.requests = backend.requests
    return model


def shown_by_pytest(caught):
    """What `pytest -l` prints of an error, without the frame of the test, which knows the secret."""
    caught.traceback = caught.traceback[1:]
    return str(caught.getrepr(showlocals=True, truncate_locals=False))
