"""The job in Inspect, with its own cache and no display."""

import os

from api_peer_suite import PERSONAS, QUESTIONS, URL, WIDTH, report, right_letter
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice

os.environ.update(LOOPBACK_API_KEY="none", LOOPBACK_BASE_URL=URL)

samples = [
    Sample(
        id=question["id"],
        input=[ChatMessageSystem(content=PERSONAS[question["persona"]]), ChatMessageUser(content=question["text"])],
        choices=question["options"],
        target=right_letter(question),
    )
    for question in QUESTIONS
]
task = Task(dataset=samples, solver=multiple_choice(), scorer=choice())
(log,) = eval(task, model="openai-api/loopback/scripted", max_connections=WIDTH, cache=True, display="none")
report(log.results.scores[0].metrics["accuracy"].value)
