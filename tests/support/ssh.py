"""Real sshd hosts on loopback, with keys made for one test."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest


@contextlib.contextmanager
def ssh_hosts(folder, count):
    """Gives the path of an ssh configuration, and the names of the hosts in it."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not sshd:
        (pytest.fail if os.environ.get("PERSONA_TEST_REQUIRE_ALL") else pytest.skip)("sshd is not installed")
    if os.geteuid() == 0:
        # As root, sshd insists on the folder that its service would have made.
        Path("/run/sshd").mkdir(exist_ok=True)
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    ports = {f"host{index}": _free_port() for index in range(count)}
    (folder / "known").write_text(
        "".join(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}" for port in ports.values())
    )
    (folder / "config").write_text(
        "".join(f"Host {name}\n  Port {port}\n" for name, port in ports.items())
        + f"Host *\n  HostName 127.0.0.1\n  User {getpass.getuser()}\n  IdentityFile {folder}/user\n"
        + f"  IdentitiesOnly yes\n  UserKnownHostsFile {folder}/known\n  BatchMode yes\n"
    )
    settings = [f"AuthorizedKeysFile={folder}/user.pub", "StrictModes=no", "PasswordAuthentication=no", "PidFile=none"]
    command = [sshd, "-D", "-f", os.devnull, "-h", folder / "host", *(f"-o{setting}" for setting in settings)]
    servers = [subprocess.Popen([*command, f"-oListenAddress=127.0.0.1:{port}"]) for port in ports.values()]
    try:
        for port in ports.values():
            _wait_for(port)
        yield folder / "config", list(ports)
    finally:
        for server in servers:
            server.terminate()
            server.wait()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _wait_for(port):
    for _ in range(300):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    pytest.fail(f"sshd did not start on port {port}")
