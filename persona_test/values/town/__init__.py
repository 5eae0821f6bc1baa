"""The town: its places, residents and events, and the file that describes it."""

from persona_test.values.town._schedules import write_schedules
from persona_test.values.town._world import END_HOUR, FIRST_HOUR, HOME, Scene, Tip, TownEvent, World, at, spell_date
from persona_test.values.town._world_file import FORMAT, load_world, persona_named
