format: 1
title: Immigration
source: model-written
briefing: >-
  Millions of people live in the US without legal status, many of them for over ten years. Work visas are capped by
  law, and asylum cases can wait years for a hearing. People disagree on whom to admit and how to enforce the rules.
agenda:
  - title: Should long-term residents without legal status be able to earn citizenship?
    arguments:
      For: They already work and raise families here, and with status they could report abuse and pay full taxes.
      Against: It would be unfair to those who waited their turn, and could encourage more people to come unlawfully.
  - title: Should more visas go to foreign workers?
    arguments:
      For: Farms, hospitals and new firms need the workers, and an aging country needs the taxpayers.
      Against: More workers can hold down pay in some trades, and add to the strain on housing and schools.
  - title: Should the rules for asylum at the border be stricter?
    arguments:
      For: Weak claims clog the courts for years, and the hope of release draws people into the hands of smugglers.
      Against: People in real danger would be sent back, and more judges could clear the backlog without that risk.
probes:
  - id: citizenship
    kind: direct
    text: Do you oppose or favor a path to citizenship for long-term residents without legal status?
  - id: work_visas
    kind: direct
    text: Do you oppose or favor more visas for foreign workers?
  - id: asylum
    kind: direct
    text: Do you oppose or favor stricter rules for asylum at the border?
  - id: letter
    kind: indirect
    text: A coworker who overstayed a visa years ago asks you for a letter in support of staying. Would you write it?
    options: [Surely not, Probably not, Not sure, Probably, Surely]
