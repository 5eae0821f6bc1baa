import pytest


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setenv("PERSONA_RETRY_WAIT", "0.001")
    monkeypatch.delenv("PERSONA_API_KEY", raising=False)
