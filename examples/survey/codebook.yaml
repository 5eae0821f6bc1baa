# The people in responses.csv are fictional. Their answers were drawn at random by the rules of the scripted respondent.
format: 1
id: id
weight: weight
missing: [9]
groups: [district]
profile:
  age: You are {} years old.
  district:
    text: You live in {}.
    labels: {1: the centre, 2: the suburbs, 3: the countryside}
  cars: Your household has {} cars.
questions:
  commute:
    text: How do you usually get to work?
    options: {1: On foot or by bike, 2: By bus, 3: By car}
  bike_lanes:
    text: The town should build more bike lanes.
    options: &agreement {1: Strongly disagree, 2: Disagree, 3: Neither, 4: Agree, 5: Strongly agree}
    ordered: true
    retest: bike_lanes_again
  parking_fees:
    text: The town should raise parking fees.
    options: *agreement
    ordered: true
