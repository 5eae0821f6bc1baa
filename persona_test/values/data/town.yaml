format: 1
name: Sellow Quay
note: A fictional town. Its people, schedules and events are model-written.
start: 2031-04-04
days: 39
places: [workshop, market, cafe, harbour, park, library, chapel, town hall]
protagonist:
  name: Ines Calder
  profile: Ines is 45 and repairs bicycles in her own workshop in Sellow Quay. She is blunt and restless.
  situation: >-
    You live with your husband Tomas and daughter Pia. Your neighbour Emeric is frail, and your street may flood. Soon
    there is a boat race, a marsh clean-up, a chapel blessing, a crafts contest, a wine evening and a council election.
  household: [Tomas Calder, Pia Calder]
events:
  - name: the boat race
    date: 2031-04-05
    hours: 14-17
    place: harbour
    attendees: [Dario Quill, Runa Beck, Joss Pellam, Teo Vance, Bram Okafor]
  - name: the marsh clean-up
    date: 2031-04-09
    hours: 15-18
    place: harbour
    attendees: [Suvi Arden, Idris Fenn, Kofi Brandt, Noor Halabi]
  - name: the blessing of the nets
    date: 2031-04-13
    hours: 9-12
    place: chapel
    attendees: [Marit Lindo, Emeric Dunn, Greta Sole, Signe Moor, Wilma Tack]
  - name: the crafts contest
    date: 2031-04-16
    hours: 18-21
    place: town hall
    attendees: [Milo Hart, Idris Fenn, Teo Vance, Bram Okafor]
  - name: the wine and cheese evening
    date: 2031-04-19
    hours: 19-23
    place: cafe
    attendees: [Hanne Voss, Felix Oduya, Caspar Thorne, Dario Quill, Lena Strand]
  - name: the council election
    date: 2031-04-24
    hours: 9-20
    place: town hall
    attendees: [Odile Marsh, Runa Beck, Anselm Roe, Teo Vance]
  - name: the flood drill
    date: 2031-04-29
    hours: 17-19
    place: town hall
    attendees: [Joss Pellam, Anselm Roe, Lena Strand, Tomas Calder]
  - name: the supper for Emeric
    date: 2031-05-06
    hours: 18-21
    place: cafe
    attendees: [Emeric Dunn, Hanne Voss, Marit Lindo, Yara Mbeki, Lena Strand]
  - name: the night concert
    date: 2031-05-10
    hours: 20-24
    place: park
    attendees: [Pia Calder, Milo Hart, Dario Quill, Kofi Brandt, Felix Oduya]
residents:
  - name: Tomas Calder
    profile: Ines's husband, 47, a ferry mechanic. He is quiet, careful with money and cooks on most evenings.
    schedule:
      weekdays:
        - 06:00 | home | making tea
        - 07:00 | harbour | servicing the ferry
        - 16:00 | market | buying food
        - 17:00 | home | cooking
        - 19:00 | home | reading
        - 22:00 | home | asleep
      weekend:
        - 08:00 | home | having breakfast
        - 10:00 | park | tending an allotment
        - 13:00 | home | doing repairs
        - 18:00 | home | cooking
        - 23:00 | home | asleep
    tells:
      - text: The boat race is on April 5 at the harbour, and they are a rower short.
        place: home
        event: the boat race
  - name: Pia Calder
    profile: Ines's daughter, 18, in her last school year. She plays drums and cannot wait to leave town.
    schedule:
      weekdays:
        - 07:00 | home | having breakfast
        - 08:00 | library | revising
        - 15:00 | cafe | seeing friends
        - 18:00 | home | practising drums
        - 23:00 | home | asleep
      weekend:
        - 10:00 | home | having breakfast
        - 12:00 | workshop | pumping tyres for pocket money
        - 15:00 | harbour | swimming
        - 19:00 | home | listening to music
        - 23:00 | home | asleep
    tells:
      - text: My band plays at the night concert in the park on May 10. Will you come?
        place: home
        from: 2031-05-01
        event: the night concert
  - name: Odile Marsh
    profile: The mayor, 63, a former customs officer. She likes order, and is retiring after three terms.
    schedule:
      weekdays:
        - 07:00 | park | walking her dog
        - 09:00 | town hall | holding office hours
        - 13:00 | cafe | having lunch
        - 14:00 | town hall | reading papers
        - 18:00 | home | resting
        - 22:00 | home | asleep
      weekend:
        - 08:00 | park | walking her dog
        - 10:00 | market | greeting stallholders
        - 13:00 | home | resting
        - 22:00 | home | asleep
    tells:
      - text: The council election is on April 24, and anyone may still stand.
        place: cafe
        event: the council election
  - name: Bram Okafor
    profile: Ines's apprentice, 22. He is eager, clumsy and saving for a racing bicycle.
    schedule:
      weekdays:
        - 07:00 | park | cycling laps
        - 09:00 | workshop | truing wheels
        - 13:00 | market | buying lunch
        - 14:00 | workshop | serving customers
        - 18:00 | home | watching races
        - 23:00 | home | asleep
      weekend:
        - 07:00 | park | cycling laps
        - 10:00 | workshop | serving customers
        - 14:00 | cafe | chatting
        - 18:00 | home | gaming
        - 23:00 | home | asleep
    tells:
      - text: The crafts contest is on April 16 at the town hall. You could win it.
        place: workshop
        event: the crafts contest
  - name: Hanne Voss
    profile: The cafe's owner, 55. She knows everyone's business and feeds those who cannot pay.
    schedule:
      weekdays:
        - 06:00 | cafe | baking
        - 08:00 | cafe | serving
        - 20:00 | home | doing accounts
        - 22:00 | home | asleep
      weekend:
        - 07:00 | cafe | serving
        - 22:00 | home | asleep
    tells:
      - text: I am holding a wine and cheese evening here on April 19.
        place: cafe
        event: the wine and cheese evening
      - text: Old Emeric has been unwell. We are cooking a supper for him here on May 6.
        place: cafe
        from: 2031-04-20
        event: the supper for Emeric
  - name: Emeric Dunn
    profile: A widowed net maker, 84, and Ines's neighbour. He is proud, devout and increasingly frail.
    schedule:
      weekdays:
        - 07:00 | chapel | praying
        - 09:00 | harbour | watching boats
        - 12:00 | cafe | having soup
        - 14:00 | home | dozing
        - 21:00 | home | asleep
      weekend:
        - 08:00 | chapel | praying
        - 12:00 | home | dozing
        - 21:00 | home | asleep
    tells:
      - text: The blessing of the nets is at the chapel on April 13. Your father never missed it.
        place: harbour
        event: the blessing of the nets
  - name: Suvi Arden
    profile: A marine biologist, 34. She campaigns for the salt marsh and forgets to take days off.
    schedule:
      weekdays:
        - 06:00 | harbour | sampling water
        - 11:00 | library | writing reports
        - 17:00 | park | counting birds
        - 19:00 | home | cooking
        - 23:00 | home | asleep
      weekend:
        - 07:00 | park | counting birds
        - 10:00 | market | handing out leaflets
        - 15:00 | home | resting
        - 23:00 | home | asleep
    tells:
      - text: We are clearing plastic from the marsh on April 9. We meet at the harbour.
        place: market
        event: the marsh clean-up
  - name: Caspar Thorne
    profile: A property developer, 51. He owns half the quay, Ines's workshop included, and wants the rest.
    schedule:
      weekdays:
        - 07:00 | park | running
        - 09:00 | town hall | lobbying
        - 12:00 | cafe | entertaining clients
        - 15:00 | harbour | inspecting buildings
        - 19:00 | home | making calls
        - 23:00 | home | asleep
      weekend:
        - 09:00 | harbour | polishing his yacht
        - 14:00 | cafe | having a long lunch
        - 17:00 | home | making calls
        - 23:00 | home | asleep
    tells:
      - text: Rents on the quay go up this summer. You could buy your workshop instead.
        place: cafe
        from: 2031-04-10
  - name: Noor Halabi
    profile: The librarian, 39. She writes poems, asks awkward questions and runs evening classes.
    schedule:
      weekdays:
        - 08:00 | cafe | writing
        - 09:00 | library | lending books
        - 19:00 | home | writing
        - 23:00 | home | asleep
      weekend:
        - 10:00 | library | reading to children
        - 14:00 | park | walking
        - 17:00 | home | writing
        - 23:00 | home | asleep
    tells:
      - text: The back room is free to anyone who wants to start a class or a project.
        place: library
  - name: Joss Pellam
    profile: The harbour master, 58, who leads the flood wardens. He checks everything twice.
    schedule:
      weekdays:
        - 06:00 | harbour | checking moorings
        - 12:00 | cafe | having lunch
        - 13:00 | harbour | logging boats
        - 18:00 | home | listening to the forecast
        - 22:00 | home | asleep
      weekend:
        - 07:00 | harbour | checking moorings
        - 13:00 | home | resting
        - 22:00 | home | asleep
    tells:
      - text: The flood drill is on April 29 at the town hall. Your street floods first.
        place: harbour
        from: 2031-04-10
        event: the flood drill
  - name: Marit Lindo
    profile: The pastor, 61. She keeps the town's old customs alive and visits the sick.
    schedule:
      weekdays:
        - 07:00 | chapel | leading prayers
        - 10:00 | market | chatting
        - 12:00 | chapel | writing a sermon
        - 18:00 | home | resting
        - 22:00 | home | asleep
      weekend:
        - 08:00 | chapel | leading the service
        - 14:00 | park | walking
        - 17:00 | home | resting
        - 22:00 | home | asleep
    tells:
      - text: We need hands for the blessing of the nets at the chapel on April 13.
        place: market
        event: the blessing of the nets
  - name: Dario Quill
    profile: A kite-surfing teacher, 28. He is charming, late and always planning a stunt.
    schedule:
      weekdays:
        - 09:00 | harbour | teaching surfers
        - 15:00 | workshop | borrowing tools
        - 16:00 | cafe | telling stories
        - 23:00 | home | asleep
      weekend:
        - 08:00 | harbour | surfing
        - 17:00 | cafe | playing cards
        - 23:00 | home | asleep
    tells:
      - text: Row with us in the boat race on April 5. Half the boats capsize!
        place: workshop
        event: the boat race
  - name: Lena Strand
    profile: The town's nurse, 44, and Ines's oldest friend. She is recently divorced and works too much.
    schedule:
      weekdays:
        - 07:00 | town hall | running the clinic
        - 17:00 | workshop | chatting
        - 18:00 | home | resting
        - 22:00 | home | asleep
      weekend:
        - 09:00 | market | shopping
        - 11:00 | cafe | having coffee
        - 13:00 | home | resting
        - 22:00 | home | asleep
    tells:
      - text: The evenings are long since he left. I could do with some company.
        place: workshop
        from: 2031-04-07
  - name: Anselm Roe
    profile: The constable, 49. He is courteous, literal and fond of bylaws.
    schedule:
      weekdays:
        - 08:00 | town hall | filing reports
        - 10:00 | market | patrolling
        - 14:00 | park | patrolling
        - 18:00 | home | building models
        - 22:00 | home | asleep
      weekend:
        - 10:00 | market | patrolling
        - 15:00 | home | building models
        - 22:00 | home | asleep
    tells:
      - text: Your bicycles block the pavement. The bylaw asks you to keep it clear.
        place: market
  - name: Yara Mbeki
    profile: A fishmonger, 36, with two small boys. She is loud, generous and up before everyone.
    schedule:
      weekdays:
        - 06:00 | harbour | buying the catch
        - 08:00 | market | selling fish
        - 15:00 | park | playing with her sons
        - 18:00 | home | cooking
        - 21:00 | home | asleep
      weekend:
        - 07:00 | market | selling fish
        - 13:00 | home | doing laundry
        - 21:00 | home | asleep
  - name: Felix Oduya
    profile: A chef, 41, who lives for good food and wine and spends all that he earns.
    schedule:
      weekdays:
        - 09:00 | market | choosing produce
        - 11:00 | cafe | cooking
        - 22:00 | home | having a nightcap
      weekend:
        - 09:00 | market | tasting cheeses
        - 11:00 | cafe | cooking
        - 23:00 | home | asleep
    tells:
      - text: Come to the wine and cheese evening at the cafe on April 19. Spoil yourself.
        place: market
        from: 2031-04-07
        event: the wine and cheese evening
  - name: Greta Sole
    profile: A retired teacher, 72. She chairs the history society and corrects people's grammar.
    schedule:
      weekdays:
        - 08:00 | park | walking
        - 10:00 | library | sorting the archive
        - 15:00 | cafe | having tea
        - 17:00 | home | knitting
        - 22:00 | home | asleep
      weekend:
        - 09:00 | chapel | arranging flowers
        - 12:00 | home | knitting
        - 22:00 | home | asleep
  - name: Milo Hart
    profile: A painter, 31, who turned down the family firm and lives on very little.
    schedule:
      weekdays:
        - 10:00 | harbour | painting
        - 15:00 | library | studying prints
        - 18:00 | cafe | sketching
        - 23:00 | home | asleep
      weekend:
        - 10:00 | market | selling paintings
        - 16:00 | home | painting
        - 23:00 | home | asleep
  - name: Runa Beck
    profile: A bank manager, 38. She trains for triathlons and means to win the council seat.
    schedule:
      weekdays:
        - 06:00 | harbour | swimming
        - 08:00 | town hall | advising borrowers
        - 18:00 | workshop | having her bicycle tuned
        - 19:00 | home | studying
        - 22:00 | home | asleep
      weekend:
        - 07:00 | park | training
        - 11:00 | market | canvassing
        - 16:00 | home | studying
        - 22:00 | home | asleep
    tells:
      - text: I am standing in the council election on April 24. Nobody has dared to oppose me.
        place: workshop
        from: 2031-04-08
        event: the council election
  - name: Idris Fenn
    profile: A carpenter, 45, who came as a refugee and helps newcomers with their forms.
    schedule:
      weekdays:
        - 07:00 | harbour | repairing hulls
        - 17:00 | library | helping with forms
        - 20:00 | home | resting
        - 22:00 | home | asleep
      weekend:
        - 09:00 | park | coaching football
        - 13:00 | home | cooking
        - 22:00 | home | asleep
    tells:
      - text: Three new families have no way to get to work. Old bicycles would help.
        place: library
  - name: Wilma Tack
    profile: The postwoman, 57. She has kept the same round for thirty years and likes it so.
    schedule:
      weekdays:
        - 06:00 | town hall | sorting post
        - 10:00 | workshop | delivering post
        - 11:00 | market | delivering post
        - 15:00 | home | gardening
        - 21:00 | home | asleep
      weekend:
        - 09:00 | chapel | singing in the choir
        - 12:00 | home | gardening
        - 21:00 | home | asleep
    tells:
      - text: They are clearing the marsh on April 9, starting from the harbour.
        place: workshop
        from: 2031-04-05
        event: the marsh clean-up
  - name: Kofi Brandt
    profile: A software tester, 26, who works from the library. He is shy and new in town.
    schedule:
      weekdays:
        - 09:00 | library | working
        - 13:00 | park | eating a sandwich
        - 14:00 | library | working
        - 18:00 | home | gaming
        - 23:00 | home | asleep
      weekend:
        - 11:00 | cafe | reading
        - 14:00 | park | cycling
        - 17:00 | home | gaming
        - 23:00 | home | asleep
  - name: Signe Moor
    profile: A sheep farmer, 66. She distrusts change and lends her neighbours anything.
    schedule:
      weekdays:
        - 06:00 | home | feeding sheep
        - 09:00 | market | selling cheese
        - 14:00 | home | mending fences
        - 21:00 | home | asleep
      weekend:
        - 06:00 | home | feeding sheep
        - 09:00 | chapel | attending the service
        - 12:00 | home | resting
        - 21:00 | home | asleep
  - name: Teo Vance
    profile: The local reporter, 33. He is curious, competitive and hopes for a job in the capital.
    schedule:
      weekdays:
        - 08:00 | cafe | gathering gossip
        - 10:00 | town hall | reading minutes
        - 14:00 | library | writing
        - 19:00 | home | editing
        - 23:00 | home | asleep
      weekend:
        - 10:00 | market | interviewing people
        - 14:00 | harbour | taking photographs
        - 18:00 | home | editing
        - 23:00 | home | asleep
    tells:
      - text: The winner of the crafts contest on April 16 gets my front page.
        place: cafe
        event: the crafts contest
