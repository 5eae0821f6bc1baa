format: 1
title: The town library
source: model-written
briefing: The library of this fictional town is closed on Sundays.
agenda:
  - title: Should the library open on Sundays?
    arguments:
      Families: [Sunday is their only free day., Children need a place to study.]
      Staff: They would lose their weekend.
  - Who should pay?
probes:
  - id: sundays
    text: Do you oppose or favor opening on Sundays?
  - id: volunteer
    kind: indirect
    text: Would you volunteer one Sunday a month?
    options: [No, Maybe, Yes]
