format: 1
id: id
weight: weight
missing: [99]
groups: [party]
profile:
  age:
    text: You are {} years old.
    missing: []
  party:
    text: You vote {}.
    labels: {1: Left, 2: Right}
questions:
  tax:
    text: Taxes should rise.
    options: {1: Disagree, 2: Neither, 3: Agree}
    ordered: true
    retest: tax_again
  pet:
    text: Which pet would you choose?
    options: [Cat, Dog, Fish]
