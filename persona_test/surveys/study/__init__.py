"""The one comparison of agents with people, for the `survey` command, Python callers and the pytest analyses."""
