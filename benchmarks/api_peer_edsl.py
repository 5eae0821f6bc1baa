"""The job in EDSL, with its own cache, and with its remote services and rate limits off."""

import os

from api_peer_suite import PERSONAS, QUESTIONS, URL, WIDTH, report

os.environ.update(
    EDSL_DISABLE_VERSION_CHECK="1",
    EDSL_FETCH_TOKEN_PRICES="False",
    EDSL_MAX_CONCURRENT_TASKS=str(WIDTH),
    EDSL_SERVICE_RPM_BASELINE="10000000",
    EDSL_SERVICE_TPM_BASELINE="10000000000",
    EXPECTED_PARROT_URL=os.environ["SERVER"].replace("http:", "https:"),
    OPENAI_COMPATIBLE_API_KEY="none",
    OPENAI_COMPATIBLE_BASE_URL=URL,
)

from edsl import Agent, AgentList, Model, QuestionMultipleChoice, Survey

# Every persona gets the same questions, so they make one survey.
texts = list(dict.fromkeys(question["text"] for question in QUESTIONS))
options = QUESTIONS[0]["options"]
survey = Survey([QuestionMultipleChoice(f"q{n}", text, options) for n, text in enumerate(texts)])
agents = AgentList([Agent(name=name, traits={"persona": profile}) for name, profile in PERSONAS.items()])
job = survey.by(agents).by(Model("scripted", service_name="openai_compatible"))
results = job.run(disable_remote_cache=True, disable_remote_inference=True, verbose=False, max_concurrency=WIDTH)
answers = {result.agent.name: result.answer for result in results}
report(sum(answers[q["persona"]][f"q{texts.index(q['text'])}"] == q["answer"] for q in QUESTIONS) / len(QUESTIONS))
