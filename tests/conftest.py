import os
from pathlib import Path

# pytester unloads what an in-process run imported, and compiled modules cannot be loaded twice.
import numpy.random  # noqa: F401
import pytest
import scipy.special  # noqa: F401
import yaml  # noqa: F401

# Resolved now, so that no name is kept from a module that an in-process run has unloaded.
from persona_test import *  # noqa: F403


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real human data, which is not part of this repository."""
    folder = Path(os.environ.get("PERSONA_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        reason = "no human data: set PERSONA_TEST_DATA to the folder that holds it"
        if os.environ.get("PERSONA_TEST_REQUIRE_ALL"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


@pytest.fixture
def pytester(pytester, monkeypatch):
    """Plugins that come with the development tools, and that only slow each run down, stay out."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:langsmith_plugin -p no:huggingface_hub")
    return pytester
