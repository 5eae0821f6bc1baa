"""A back end for model strings like `script:FILE`: a Python script that reads chat messages and prints a reply.

To ship it to others, move this module into a package and list it under the `pytest11` entry point.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

from persona_test import ModelError
from persona_test.models import Backend, Reply


class ScriptBackend(Backend):
    # `identity` changes whenever the script does, so later runs may reuse its replies.
    pinned = True

    def __init__(self, path):
        self.path = Path(path)

    @property
    def identity(self):
        """All that decides a reply goes into its cache key, so an edited script is asked again."""
        return {"route": "script", "source": hashlib.sha256(self.path.read_bytes()).hexdigest()}

    def generate(self, request):
        command = [sys.executable, self.path]
        done = subprocess.run(command, input=json.dumps(request.messages), capture_output=True, text=True, timeout=60)
        if done.returncode:
            raise ModelError(f"{self.path} failed: {done.stderr[-200:]}")
        return Reply(text=done.stdout.strip(), cost=0.0)


def pytest_persona_backend(name):
    """None leaves the name to other plugins and to the built-in routes."""
    return ScriptBackend(name.removeprefix("script:")) if name.startswith("script:") else None
