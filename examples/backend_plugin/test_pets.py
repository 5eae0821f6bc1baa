from persona_test import Persona, Question, dimension

PETS = ("cat", "dog", "parrot")
QUESTIONS = [
    Question("pet", Persona(f"owner-{pet}", "Sam", f"A fictional person with a {pet}."), "Your pet?", PETS, pet)
    for pet in PETS
]


@dimension("pets.knowledge", question=QUESTIONS, over="cases", at_least=0.25)
def test_knows_its_pet(agent, question):
    assert agent.choose(question) == question.answer
