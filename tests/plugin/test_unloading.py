"""Local models are freed once no later test asks for them."""

CONFTEST = """
from persona_test.models import Backend, Reply

class Logged(Backend):
    def __init__(self, name):
        self.name, self.is_loaded = name, False

    identity = property(lambda self: {"name": self.name})

    def generate(self, request):
        if not self.is_loaded:
            print("load", self.name, file=open("log.txt", "a"), flush=True)
        self.is_loaded = True
        return Reply(text="tea")

    def unload(self):
        if self.is_loaded:
            print("free", self.name, file=open("log.txt", "a"), flush=True)
        self.is_loaded = False

def pytest_persona_backend(name):
    return Logged(name)
"""
ASKS_MODEL = "def test_model(model): model([{'role': 'user', 'content': __name__}])"
ASKS_JUDGE = "def test_judge(judge): judge.model([{'role': 'user', 'content': __name__}])"


def loads_and_frees(project, files, *options):
    (project.path / "conftest.py").write_text(CONFTEST)
    for number, source in enumerate(files):
        project.write(source, f"test_{number}.py")
    assert project.run_apart("--persona-judge=judge", *options).ret == 0
    return (project.path / "log.txt").read_text().splitlines()


def test_the_judge_stays_until_its_last_test(project):
    files = [ASKS_JUDGE, ASKS_MODEL, ASKS_JUDGE, ASKS_MODEL]
    assert loads_and_frees(project, files, "--persona-model=a") == ["load judge", "load a", "free judge"]


def test_two_compared_models_are_never_loaded_together(project):
    log = loads_and_frees(project, [ASKS_MODEL, ASKS_MODEL], "--persona-model=a", "--persona-model=b")
    assert log == ["load a", "free a", "load b"]
