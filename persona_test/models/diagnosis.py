"""Finds out, free of charge, whether a model string can be used."""

from persona_test.models._routes import backend_for
from persona_test.models.local import LocalBackend
from persona_test.models.remote import RemoteBackend


def diagnose(name: str) -> tuple[bool, str]:
    backend = backend_for(name)
    if isinstance(backend, RemoteBackend | LocalBackend):
        return backend.diagnose()
    return LocalBackend(name.partition(":")[2]).diagnose()
