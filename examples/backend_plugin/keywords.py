"""A scripted model: it names the first option that the persona's profile mentions."""

import json
import re
import sys

messages = json.load(sys.stdin)
options = re.findall(r"^[A-Z]\. (.+)$", messages[-1]["content"], re.MULTILINE)
print(next((option for option in options if option in messages[0]["content"]), "No idea."))
