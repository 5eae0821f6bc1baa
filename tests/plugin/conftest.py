import pytest

from tests.support.project import Project


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    monkeypatch.setenv("PERSONA_RETRY_WAIT", "0.001")
    return Project(pytester)
