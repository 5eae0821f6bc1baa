"""The folder and Redis stores: shared between processes, damaged, and looked after by `persona-test cache`."""

import gzip
import json
import os
import pickle
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import diskcache
import pytest
import redis

from persona_test.cli import main
from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.models import ModelPool, open_model
from persona_test.models.cache import _disk_store, _replies, open_store
from tests.support.scripted import shown_by_pytest
from tests.support.server import Raw, ScriptedServer, in_turn

PASSWORD = "hunter2-0123"
SAMPLES = Path(__file__).parents[1] / "samples" / "v1"


def said(text):
    return [{"role": "user", "content": str(text)}]


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        (pytest.fail if os.environ.get("PERSONA_TEST_REQUIRE_ALL") else pytest.skip)("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", PASSWORD, "--save", ""]
    with subprocess.Popen([program, *options], cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.PIPE) as process:
        try:
            assert any(b"ready to accept" in line.lower() for line in process.stdout)
            yield f"redis://:{PASSWORD}@127.0.0.1:{port}/0"
        finally:
            process.terminate()


@pytest.fixture(params=["folder", "redis"])
def place(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "my cache #1?")
    url = request.getfixturevalue("redis_url")
    with redis.from_url(url) as client:
        client.flushall()
    return url


@pytest.fixture
def server():
    with ScriptedServer(lambda messages: f"Zoë 李 {messages[0]['content']}") as server:
        # With a version tag earlier replies are reused, so calls can be counted.
        server.model += "#v1"
        yield server


def ask(server, place, texts=(1,), name=None, **options):
    with ModelPool(cache_dir=place, **options) as pool, ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(pool.model(name or server.model), map(said, texts)))
        assert replies == [f"Zoë 李 {text}" for text in texts]
        return pool.usage()["made"], pool.warnings


def worker(server, place, count):
    script = f"""
from concurrent.futures import ThreadPoolExecutor
from persona_test.models import ModelPool
from persona_test.models.cache import _replies
_replies.LOCK_SECONDS = 1 if {count} == 1 else 5
with ModelPool(cache_dir={place!r}, run_id="run", shared=True) as pool, ThreadPoolExecutor(8) as threads:
    prompts = [[{{"role": "user", "content": str(n)}}] for n in range({count})]
    list(threads.map(pool.model({server.model!r}), prompts))
    assert not pool.warnings, pool.warnings
"""
    return subprocess.Popen([sys.executable, "-c", script])


def test_workers_of_one_run_make_each_call_once(server, place):
    server.latency = 0.1
    assert [process.wait() for process in [worker(server, place, 24) for _ in range(3)]] == [0, 0, 0]
    assert len(server.requests) == 24
    assert ask(server, place, range(24), cache_mode="replay") == (0, [])


def test_a_dead_workers_lock_lapses_and_never_holds_up_another_run(server, place):
    server.reply = in_turn(Raw(stall=60), "Zoë 李 0")
    with worker(server, place, 1) as process:
        while not server.requests and process.poll() is None:
            time.sleep(0.01)
        assert ask(server, place, [0], run_id="another", shared=True) == (1, [])
        process.kill()
    assert ask(server, place, [0], run_id="run", shared=True, cache_mode="refresh") == (1, [])


def test_a_live_workers_lock_outlasts_its_term(server, place, monkeypatch):
    monkeypatch.setattr(_replies, "LOCK_SECONDS", 0.6)
    server.latency = 1.2
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(ask, server, place, run_id="run", shared=True) for _ in range(2)]
    assert sorted(run.result()[0] for run in runs) == [0, 1]


def test_a_junk_cache_warns_once_and_fails_a_replay(server, tmp_path):
    (tmp_path / "cache.db").write_bytes(b"junk" * 1000)
    made, (warning,) = ask(server, tmp_path, range(20))
    assert made == 20
    assert str(tmp_path) in warning
    with pytest.raises(FatalModelError, match="cannot be read"):
        ask(server, tmp_path, cache_mode="replay")
    with pytest.warns(RuntimeWarning, match="cannot be read"), open_model(server.model, cache_dir=tmp_path) as model:
        model(said(1))


def test_a_file_in_place_of_the_folder_is_left_alone(server, tmp_path):
    (tmp_path / "file").write_text("mine")
    made, (warning,) = ask(server, tmp_path / "file", range(3))
    assert (made, (tmp_path / "file").read_text(), "cannot be written" in warning) == (3, "mine", True)


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"])
def test_a_locked_cache_warns_once(server, tmp_path, lock, monkeypatch):
    monkeypatch.setattr(_disk_store, "TIMEOUT_SECONDS", 0.1)
    ask(server, tmp_path, [0])
    with closing(sqlite3.connect(tmp_path / "cache.db", isolation_level=None)) as other:
        other.executescript(lock)
        made, (warning,) = ask(server, tmp_path, range(20))
    assert made == 19
    assert str(tmp_path) in warning
    assert "locked" in warning


def test_a_read_only_cache_replays(server, tmp_path):
    ask(server, tmp_path)
    (tmp_path / "cache.db").chmod(0o444)
    tmp_path.chmod(0o555)
    try:
        assert ask(server, tmp_path, cache_mode="replay") == (0, [])
    finally:
        tmp_path.chmod(0o755)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_row_is_unpickled_and_no_file_that_a_row_names_is_touched(server, tmp_path):
    ran, mine, folder = tmp_path / "ran", tmp_path / "mine", tmp_path / "cache"
    mine.touch()
    ask(server, folder)
    with closing(sqlite3.connect(folder / "cache.db")) as database, database:
        payload = pickle.dumps(Touches(ran))
        database.execute("UPDATE Cache SET mode = 4, value = ?, filename = '../mine'", (payload,))
        database.execute("INSERT INTO Cache (key, raw, mode, value) VALUES (?, 0, 4, ?)", (payload, payload))
    assert ask(server, folder)[0] == 1
    assert main(["cache", "prune", "--all", "--cache-dir", str(folder)]) == 0
    assert (ran.exists(), mine.exists()) == (False, True)


def test_nothing_is_evicted_whatever_the_caches_own_settings_say(server, tmp_path):
    diskcache.Cache(tmp_path, size_limit=1).close()
    assert [ask(server, tmp_path, range(30))[0] for _ in range(2)] == [30, 0]


def rewrite(place, change):
    with closing(open_store(place)) as store:
        store.put({key: change(json.loads(text)) for key, text in store.items()})


@pytest.mark.parametrize("change", [lambda entry: "{", lambda entry: json.dumps(entry | {"value": {"text": 7}})])
def test_a_damaged_entry_is_a_miss_and_is_replaced(server, place, change):
    ask(server, place)
    rewrite(place, change)
    with pytest.raises(ModelError):
        ask(server, place, cache_mode="replay")
    made, (warning,) = ask(server, place)
    assert (made, "damaged" in warning, ask(server, place)) == (1, True, (0, []))


def test_a_newer_format_is_refused(server, place):
    ask(server, place)
    rewrite(place, lambda entry: json.dumps(entry | {"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        ask(server, place)


def test_a_wrong_redis_password_warns_and_is_never_shown(server, redis_url, capsys):
    url = redis_url.replace(PASSWORD, f"{PASSWORD}-wrong").replace("redis", "valkey")
    made, (warning,) = ask(server, url, range(3))
    with pytest.raises(FatalModelError) as caught:
        open_model(server.model, cache="replay", cache_dir=url)(said(1))
    assert main(["cache", "--cache-dir", url]) == 1
    assert (made, "127.0.0.1" in warning) == (3, True)
    assert PASSWORD not in warning + shown_by_pytest(caught) + capsys.readouterr().err


def test_a_full_redis_still_serves_what_it_has(server, redis_url):
    ask(server, redis_url, ["kept"])
    with redis.from_url(redis_url) as client:
        client.config_set("maxmemory", 1)
        try:
            made, (warning,) = ask(server, redis_url, ["kept", "new"])
        finally:
            client.config_set("maxmemory", 0)
    assert (made, "cannot be written" in warning) == (1, True)


def test_show_and_prune(server, place, capsys):
    def cache(*arguments):
        assert main(["cache", "--cache-dir", place, *arguments]) == 0
        return capsys.readouterr().out

    ask(server, place, range(3))
    rewrite(place, lambda entry: json.dumps(entry | {"created": 86400}))
    ask(server, place, range(5))
    ask(server, place, range(4), name=f"other@{server.url}#v1")
    assert ": 9 entries" in cache()
    assert "1970-01-02" in cache("show")
    assert PASSWORD not in cache()
    assert "Would delete 9" in cache("prune", "--all", "--dry-run")
    assert "Deleted 3" in cache("prune", "--older-than", "30")
    assert "Deleted 4" in cache("prune", "--model", "other@*")
    assert main(["cache", "prune", "--cache-dir", place]) == 4
    assert ask(server, place, [3, 4], cache_mode="replay") == (0, [])


@pytest.mark.parametrize("name", ["replies.jsonl", "replies.jsonl.gz"])
def test_an_export_replays_from_another_store(server, place, tmp_path, name, capsys):
    first, file, last = str(tmp_path / "first"), str(tmp_path / name), str(tmp_path / "last")
    ask(server, first, range(5))
    for action, where in [("export", first), ("import", place), ("export", place), ("import", last), ("import", last)]:
        assert main(["cache", action, file, "--cache-dir", where]) == 0
    assert capsys.readouterr().out.endswith("5 were already there.\n")
    assert ask(server, last, range(5), cache_mode="replay") == (0, [])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "lacks some"),
        (lambda lines: [lines[0], b"{\n", *lines[2:-2], b"[]\n", lines[-1]], "damaged at line 2, "),
        (lambda lines: [lines[0].replace(b"1", b"2"), *lines[1:]], "format 2"),
        (lambda lines: lines[1:], "is not a file that"),
        (lambda lines: [gzip.compress(b"".join(lines))[:-20]], "cannot be read"),
        (lambda lines: [lines[0], b"0" * 2**26], "longer than"),
    ],
)
def test_a_faulty_export_adds_nothing(tmp_path, damage, message, capsys):
    file = tmp_path / "replies.jsonl"
    file.write_bytes(b"".join(damage((SAMPLES / "cache-export.jsonl").read_bytes().splitlines(keepends=True))))
    assert main(["cache", "import", str(file), "--cache-dir", str(tmp_path / "cache")]) == 4
    assert message in capsys.readouterr().err
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("sample", ["cache", "cache-export.jsonl"])
def test_version_1_samples_replay(server, tmp_path, sample):
    """This also pins the keys: a change to them would cost every user a whole cache."""
    if sample == "cache":
        shutil.copytree(SAMPLES / sample, tmp_path, dirs_exist_ok=True)
    else:
        assert main(["cache", "import", str(SAMPLES / sample), "--cache-dir", str(tmp_path)]) == 0
    with open_model(server.model, cache="replay", cache_dir=tmp_path) as model:
        assert [model(said("Hi")), model(said("Hi"), temperature=1)] == ["Hello", "Zoë 李 🙂"]
        assert model.remember(["score", 1], None) == {"f1": 0.5}


def test_a_cache_that_was_read_ahead_still_shows_later_changes(tmp_path):
    with closing(open_store(tmp_path)) as other, closing(open_store(tmp_path)) as store:
        other.put({str(number): "old" for number in range(400)})
        assert {store.get(str(number)) for number in range(300)} == {"old"}
        other.put({"398": "theirs"})
        store.put({"399": "ours"})
        # A miss is looked up twice, and the second look must see what another process has stored meanwhile.
        assert [store.get(key) for key in ("398", "398", "399", "400")] == ["old", "theirs", "ours", None]
