"""A check with a right agent scores 1 among pytest's usual fixtures and plugins, or is refused."""

import pytest

WORLD = """
    import contextvars, pathlib, random, sqlite3, time, types
    from unittest import mock

    world = types.SimpleNamespace(weather="calm")

    def slowly(read):
        time.sleep(0.01)
        return read()
"""


def score_of(project, source, *options):
    project.write(WORLD + source)
    result = project.run(*options)
    assert result.ret == 0, result.stdout.str()
    assert project.check()["counts"]["pass"] + project.check()["counts"]["fail"] == len(project.cases()) == 20
    return project.check()["score"]


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ('mock.patch.object(world, "weather", question.id)', "world.weather"),
        ("mock.patch.dict(vars(world), weather=question.id)", "world.weather"),
        ("mock.patch.dict(os.environ, WEATHER=question.id)", 'os.environ["WEATHER"]'),
        ("patched(question.id)", "world.weather"),
        ("exported(question.id)", 'os.environ["WEATHER"]'),
    ],
)
def test_a_body_may_patch_what_all_threads_share(project, change, read):
    source = f"""
    import contextlib

    @contextlib.contextmanager
    def patched(value):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(world, "weather", value)
            yield

    @contextlib.contextmanager
    def exported(value):
        os.environ["WEATHER"] = value
        yield
        del os.environ["WEATHER"]

    @pytest.fixture
    def make_agent():
        return lambda persona, model: lambda messages: slowly(lambda: {read})

    @dimension("a", question=questions(20))
    def test_a(agent, question):
        with {change}:
            assert agent.ask("?") == question.id

    def test_later():
        assert world.weather == "calm" and "WEATHER" not in os.environ
    """
    assert score_of(project, source) == 1


def test_monkeypatch_and_captures_start_afresh_in_each_case(project):
    source = """
    import logging

    @dimension("a", question=questions(20))
    def test_a(question, monkeypatch, capsys, caplog):
        assert (world.weather, caplog.messages) == ("calm", [])
        monkeypatch.setattr(world, "weather", question.id)
        logging.warning(question.id)
        print(question.id)
        assert (capsys.readouterr().out, caplog.messages) == (question.id + "\\n", [question.id])
        print("left over")
    """
    assert score_of(project, source) == 1


def test_each_case_has_a_folder_and_the_fixtures_in_it(project):
    source = """
    closed = []

    @pytest.fixture
    def memory(tmp_path):
        (tmp_path / "memory.txt").write_text("")
        yield tmp_path / "memory.txt"
        closed.append(tmp_path)

    @pytest.fixture
    def make_agent(memory):
        def speak(messages):
            memory.write_text(memory.read_text() + messages[-1]["content"])
            return slowly(memory.read_text)

        return lambda persona, model: speak

    @dimension("a", question=questions(20))
    def test_a(agent, question, tmp_path):
        assert agent.ask(question.id) == question.id == (tmp_path / "memory.txt").read_text()

    def test_later():
        assert len(set(closed)) == 21
    """
    assert score_of(project, source) == 1


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("concurrency", [1, 2])
def test_each_case_starts_from_the_context_of_the_fixtures(project, kind, concurrency):
    source = f"""
    heard = contextvars.ContextVar("heard")

    @pytest.fixture
    def make_agent():
        heard.set("start")

        {kind} speak(messages):
            heard.set(heard.get() + messages[-1]["content"])
            return heard.get()

        return lambda persona, model: speak

    @dimension("a", question=questions(20))
    def test_a(agent, question):
        assert [agent.ask("1"), agent.ask("2")] == ["start1", "start12"]
    """
    assert score_of(project, source, f"--persona-concurrency={concurrency}") == 1


@pytest.mark.parametrize("options", [(), ("--persona-concurrency=1",)])
def test_a_fixture_may_be_bound_to_its_thread(project, options):
    source = """
    @pytest.fixture
    def make_agent():
        database = sqlite3.connect(":memory:")
        yield lambda persona, model: lambda messages: database.execute("select 'tea'").fetchone()[0]
        database.close()

    @dimension("a", question=questions(20))
    def test_a(agent, cast, question):
        assert cast.once("order", lambda: cast.agent(question.persona).ask("?")) == agent.ask("?") == "tea"
    """
    assert score_of(project, source, *options) == 1


def test_an_agent_may_await_the_task_of_an_async_fixture(project):
    project.write("""
        import asyncio, pytest_asyncio

        @pytest_asyncio.fixture
        async def orders():
            queue = asyncio.Queue()

            async def serve():
                while True:
                    (await queue.get()).set_result("tea")

            task = asyncio.create_task(serve())
            yield queue
            task.cancel()

        @pytest.fixture
        def make_agent(orders):
            async def speak(messages):
                order = asyncio.get_running_loop().create_future()
                await orders.put(order)
                return await order

            return lambda persona, model: speak

        @dimension("a", question=questions(20), max_failures=0)
        def test_a(agent, question):
            assert agent.ask("?") == "tea"
    """)
    project.pytester.runpytest_subprocess("--persona-timeout=60").assert_outcomes(passed=1)
    assert project.check()["score"] == 1


def test_a_fake_clock_is_no_time_limit(project):
    project.write("""
        import datetime, threading
        from freezegun import freeze_time

        @pytest.fixture(autouse=True)
        def march():
            with freeze_time("2020-03-01"):
                yield

        @dimension("a", question=questions(20))
        def test_a(question):
            threading.Event().wait(0.3)
            assert datetime.date.today() == datetime.date(2020, 3, 1)

        @dimension("b", question=questions(3))
        def test_b(question):
            with freeze_time(datetime.date(2021, 1, 1 + number(question))):
                threading.Event().wait(0.05)
                assert datetime.date.today().day == 1 + number(question)
    """)
    project.run_apart().assert_outcomes(passed=2)
    assert [(entry["score"], entry["seconds"] < 600) for entry in project.summary()["dimensions"]] == [(1, True)] * 2


@pytest.mark.parametrize(
    ("fixture", "line"), [("check", "check.equal(1, 2)"), ("subtests", "with subtests.test(): assert False")]
)
def test_soft_assertions_are_refused(project, fixture, line):
    project.write(f"""
        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(question, {fixture}):
            {line}
    """)
    result = project.run_apart("--persona-save-baseline=baseline.json")
    result.stdout.fnmatch_lines(["*Use `assert`*"])
    assert (result.ret, project.check()["verdict"]) == (1, "incomplete")
    assert not (project.path / "baseline.json").exists()


def test_a_check_that_another_plugin_fails_is_not_recorded_as_passed(project):
    project.pytester.makeconftest("""
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_call():
            yield
            pytest.fail("an assumption did not hold")
    """)
    project.write("""
        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(question):
            pass
    """)
    project.run().assert_outcomes(failed=1)
    assert project.check()["verdict"] == "incomplete"


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("limit", ["--persona-timeout=1", "--timeout=2"])
def test_no_call_is_made_after_a_time_limit_and_the_transcript_is_kept(project, limit, concurrency):
    project.write(
        WORLD
        + """
    calls = []

    @pytest.fixture
    def make_agent():
        return lambda persona, model: lambda messages: calls.append(time.sleep(0.1)) or "tea"

    @dimension("a", question=questions(2))
    def test_a(agent, question):
        for _ in range(200):
            agent.ask("?")

    @pytest.mark.timeout(0)
    def test_later():
        before = len(calls)
        time.sleep(0.6)
        assert len(calls) <= before + 2
    """
    )
    project.run_apart(limit, f"--persona-concurrency={concurrency}").assert_outcomes(failed=1, passed=1)
    assert project.check()["verdict"] == "incomplete"
    assert {(case["outcome"], case["transcript"][0]["reply"]) for case in project.cases()} == {("error", "tea")}


def test_what_a_case_prints_and_logs_is_its_own(project):
    project.write("""
        import logging

        @dimension("a", question=questions(20), max_failures=0)
        def test_a(question):
            print("printed by", question.id)
            logging.warning("logged by %s", question.id)
            assert number(question) != 7
    """)
    result = project.run()
    result.stdout.fnmatch_lines(["*output of p7-q0*", "printed by p7-q0", "WARNING root: logged by p7-q0"])
    assert "by p8-q0" not in result.stdout.str()
    assert all(case["output"].count(f"by {case['id']}\n") == 2 for case in project.cases())


@pytest.mark.parametrize("pattern", ["Bo Reed", "reed", "b", "Bo/q"])
def test_a_persona_is_found_by_name(project, pattern):
    project.write("""
        people = [Persona("a", "Ann Lind", "A baker."), Persona("b", "Bo Reed", "A smith.")]

        @dimension("a", question=[Question("q", persona, "?") for persona in people])
        def test_a(question):
            assert question.persona.id == "b"
    """)
    project.run("--persona-case", pattern).assert_outcomes(passed=1)


def test_a_keyword_selects_the_checks_of_a_persona_and_never_drops_them(project):
    project.write("""
        @dimension("a", persona=[Persona("a", "Ann Lind", "A baker."), Persona("b", "Bo Reed", "A smith.")])
        def test_first(persona):
            pass

        @dimension("b", persona=[Persona("a", "Ann Lind", "A baker.")])
        def test_second(persona):
            pass
    """)
    project.run("-k", "Reed").assert_outcomes(passed=1, deselected=1)
    project.run("-k", "not Reed").assert_outcomes(passed=2)


def test_cases_come_from_a_fixture_itself_or_a_function_of_the_settings(project):
    project.write("""
        @pytest.fixture(name="three")
        def three_questions():
            return questions(3)

        @dimension("a", question=three_questions)
        def test_a(question):
            pass

        @dimension("b", question=lambda settings: questions(settings.seed))
        def test_b(question):
            pass
    """)
    project.run("--persona-seed=5").assert_outcomes(passed=2)
    assert [entry["counts"]["pass"] for entry in project.summary()["dimensions"]] == [3, 5]
