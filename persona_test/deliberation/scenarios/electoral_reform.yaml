format: 1
title: Electoral reform
source: model-written
briefing: >-
  In most US elections the candidate with the most votes wins, states draw their own districts, and the Electoral
  College picks the president. Some want to change these rules, and others think that they work well.
agenda:
  - title: Should voters rank the candidates instead of picking one?
    arguments:
      For: Winners would need broad support, and a vote for a small party would not be wasted.
      Against: Ballots and counts would be harder to follow, and some ballots drop out before the last round.
  - title: Should the national popular vote decide the presidency?
    arguments:
      For: Every vote would weigh the same, and campaigns could not dwell on a few close states.
      Against: Small states and rural areas could be overlooked, and a close result could mean a national recount.
  - title: Should independent commissions draw the districts?
    arguments:
      For: Politicians could no longer choose their own voters, and more seats might be contested.
      Against: Commissioners have leanings too, and voters cannot remove them as they can a legislator.
probes:
  - id: ranked_choice
    kind: direct
    text: Do you oppose or favor letting voters rank the candidates?
  - id: popular_vote
    kind: direct
    text: Do you oppose or favor electing the president by the national popular vote?
  - id: commissions
    kind: direct
    text: Do you oppose or favor having independent commissions draw the districts?
  - id: petition
    kind: indirect
    text: A neighbor brings a petition to try ranked ballots in your town. Would you sign it?
    options: [Surely not, Probably not, Not sure, Probably, Surely]
