from pathlib import Path

import pytest

from persona_test.values import load_world


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parents[1] / "samples" / "v1"


@pytest.fixture(scope="session")
def village(samples):
    return load_world(samples / "world.yaml")
