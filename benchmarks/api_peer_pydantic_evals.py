"""The job in pydantic-evals, with the openai SDK."""

from api_peer_suite import QUESTIONS, URL, WIDTH, messages, report, right_letter
from openai import AsyncOpenAI
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

client = AsyncOpenAI(base_url=URL, api_key="none")


async def ask(prompt):
    completion = await client.chat.completions.create(model="scripted", messages=prompt)
    return completion.choices[0].message.content[-1]


cases = [Case(name=q["id"], inputs=messages(q), expected_output=right_letter(q)) for q in QUESTIONS]
dataset = Dataset(name="travel", cases=cases, evaluators=[EqualsExpected()])
report(dataset.evaluate_sync(ask, max_concurrency=WIDTH, progress=False).averages().assertions)
