"""How the plugin finds its own objects among pytest's. Every pytest run imports this."""

import pytest

# On a check's function.
SPEC_ATTRIBUTE = "persona_test_spec"
# On an xdist worker's reports.
PAYLOAD_ATTRIBUTE = "persona_test_payload"
# In a module's globals: the gated checks that it defines, collected or not.
DECLARED_GATES = "_persona_test_gates"
# pytest does not export it.
FIXTURE_TYPE = type(pytest.fixture(lambda: None))
# The name under which the main process registers its recorder.
RECORDER = "persona-test-recorder"
