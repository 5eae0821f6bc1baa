format: 1
name: Tarn
note: A fictional village, model-written.
start: 2031-04-11
days: 10
places: [workshop, harbour]
protagonist:
  name: Ada Reed
  profile: Ada repairs bicycles.
  situation: You have just moved here.
  household: [Bo Reed]
events:
  - name: the regatta
    date: 2031-04-13
    hours: 14-17
    place: harbour
    attendees: [Cy Marsh]
residents:
  - name: Bo Reed
    profile: Ada's brother.
    schedule:
      daily:
        - 07:00 | home | writing
  - name: Cy Marsh
    profile: A sailor.
    schedule:
      weekdays:
        - 09:00 | workshop | borrowing tools
        - 11:00 | home | resting
      weekend:
        - 08:00 | harbour | rigging a boat
      2031-04-15:
        - 06:00 | home | ill in bed
    tells:
      - text: The regatta is on Sunday.
        place: workshop
        hours: 10-12
        event: the regatta
