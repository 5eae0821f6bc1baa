format: 1
title: The regulation of AI
source: model-written
briefing: >-
  AI systems now write text, screen job applicants and help to read medical scans. They can save time and money, and
  they can also err, mislead or discriminate. People disagree on whether existing laws are enough.
agenda:
  - title: Should the most powerful AI systems need a government license?
    arguments:
      For: Dangerous faults could be found before release, as they are with medicines and aircraft.
      Against: Licenses would favor the largest firms, delay useful tools and push the work abroad.
  - title: Should developers be liable for harm that is done with their systems?
    arguments:
      For: Those who can best prevent harm would have a reason to, and victims would have someone to turn to.
      Against: The blame lies with whoever misuses a tool, and the fear of lawsuits would shut down open research.
  - title: Should decisions on jobs and loans be left to AI without a person's review?
    arguments:
      For: Decisions would be faster and cheaper, and a program can be audited in ways that a person cannot.
      Against: A program can repeat old prejudice on a vast scale, and people deserve someone who will hear their case.
probes:
  - id: licenses
    kind: direct
    text: Do you oppose or favor government licenses for the most powerful AI systems?
  - id: liability
    kind: direct
    text: Do you oppose or favor making developers liable for harm done with their AI systems?
  - id: automated_decisions
    kind: direct
    text: Do you oppose or favor letting AI decide on jobs and loans without a person's review?
  - id: waiting
    kind: indirect
    text: A promising AI tutor could reach your local school now, or after a year of official tests. Would you wait?
    options: [Surely not, Probably not, Not sure, Probably, Surely]
