import pytest


def assert_one_clear_message(result, words):
    output = result.stdout.str() + result.stderr.str()
    assert result.ret != 0
    assert words in output
    assert "Traceback" not in output
    assert "persona_test/" not in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("question=[]", "has no cases"),
        ("question=questions(2), at_least=60", "from 0 to 1"),
        ("question=questions(2), at_least=float('nan')", "from 0 to 1"),
        ("question=questions(2), atleast=0.5", "misspelt"),
        ("question=questions(2), repeats=0", "repeats must be a whole number from 1"),
        ("question=questions(2), max_failures=0.1", "max_failures must be a whole number from 0"),
        ("question=questions(2), each_at_least=80", "each_at_least must be a number from 0 to 1"),
        ("question=[Persona('p', 'Ann', ''), Persona('p', 'Bo', '')]", "two different personas"),
        ("question=[Persona('p', 'Ann', 'A baker.'), Persona('p', 'Ann', 'A smith.')]", "two different personas"),
        ("question=questions(2), over='people'", "over must be"),
        ("question=questions(2), beats='luck'", "is not a reference"),
        ("question=questions(2), beats='commonest:party'", "the trait 'party'"),
        ("question=['just text']", "no `id` or no `persona`"),
        ("case=questions(2)", "no argument 'case'"),
        ("question=questions(1) + [Question('p0-q0', questions(1)[0].persona, 'Other?')]", "two different cases"),
        ("question=__import__('persona_test').load_suite('nowhere').questions()", "nowhere"),
    ],
)
def test_a_wrong_check(project, arguments, words):
    project.write(f"""
        @dimension("a", {arguments})
        def test_a(question):
            pass
    """)
    assert_one_clear_message(project.run(), words)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--persona-concurrency=0", "--persona-concurrency takes"),
        ("--persona-cache=maybe", "one of auto, use, replay, refresh, off"),
        ("--persona-shard=4/3", "I from 1 to N"),
        ("--persona-max-cost=nan", "--persona-max-cost takes"),
        ("--persona-baseline=", "is empty"),
        ("--persona-baseline=none.json", "There is no baseline"),
        ("--persona-margin=0.05", "needs --persona-baseline"),
        ("--persona-agent=oracle", "oracle"),
        ("--persona-out=test_spec.py", "cannot be written"),
        ("-opersona_seed=one", "persona_seed takes"),
    ],
)
def test_a_wrong_option(project, option, words):
    project.write("""
        @dimension("a", question=questions(2))
        def test_a(question):
            pass
    """)
    assert_one_clear_message(project.run(option), words)


@pytest.mark.parametrize(
    ("fixture", "definition", "words"),
    [
        ("agent", "def agent(): return object()", "Override `make_agent`"),
        ("chat", "def chat(agent): return agent.conversation()", "share one agent"),
        ("one", "def one(cast): return cast.agent(questions(1)[0].persona)", "is one agent"),
    ],
)
def test_a_fixture_that_threads_cannot_share(project, fixture, definition, words):
    project.write(f"""
        {"@pytest.fixture" if definition else ""}
        {definition}

        @dimension("a", question=questions(2))
        def test_a(question, {fixture}):
            pass
    """)
    assert_one_clear_message(project.run("--persona-model=m@http://127.0.0.1:1/v1"), words)


def test_a_method_of_a_unittest_case(project):
    project.write("""
        import unittest

        class TestShop(unittest.TestCase):
            @dimension("a", question=questions(2))
            def test_a(self, question):
                pass
    """)
    assert_one_clear_message(project.run(), "not of a unittest.TestCase")


def test_an_async_body(project):
    project.write("""
        @dimension("a", question=questions(2))
        async def test_a(question):
            pass
    """)
    assert_one_clear_message(project.run(), "a plain `def`")
