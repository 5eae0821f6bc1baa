"""Which columns of an export are no answers: those that identify a person, and those that the service adds."""

import re

from persona_test.surveys.exports.sheets import Column

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|\b\d{1,3}(?:\.\d{1,3}){3}\b")
_PRIVATE_NAME = re.compile(
    r"(?:recipient|respondent|contact|home|street|postal|mailing)?"
    r"(?:(?:first|last|full|user|sur)?name|e?mail(?:address)?|address\d?|(?:tele)?phone(?:number)?|zip(?:code)?|postcode)"
    r"|ip(?:addr|address)?|(?:location)?(?:lat|lng|lon|latitude|longitude)|external(?:data)?reference"
    r"|prolific(?:pid|id)|workerid|mturkid|sessionid|customdata\d*"
)
# A question that asks for these. One that only mentions them has few different answers, and stays.
_ASKS_WHO = re.compile(
    r"\b(?:your (?:\w+ )?(?:e-?mail|address|name|(?:tele)?phone)|(?:e-?mail|home|street|postal|mailing) address"
    r"|(?:tele)?phone number|(?:zip|post|postal) ?code|(?:prolific|mturk|worker) id)\b",
    re.IGNORECASE,
)
_SERVICE_NAME = re.compile(
    r"id|(?:start|end|recorded)date|date(?:created|modified)|timestamp|status|progress|durationinseconds|finished"
    r"|(?:response|respondent|collector)id|responseset|distributionchannel|userlanguage|locationaccuracy"
)
_SERVICE_ID = re.compile(r"_(?:DO|FIRST_CLICK|LAST_CLICK|PAGE_SUBMIT|CLICK_COUNT|BROWSER|VERSION|OS|RESOLUTION)$")
_SERVICE_SUFFIX = re.compile(r"_DO_|_(?:First Click|Last Click|Page Submit|Click Count)$|\[(?:Score|Feedback)\]$")
# A quiz in Google Forms adds marks such as `3.00 / 5`.
_MARKS = re.compile(r"(?:[\d.,]+|--) / \d+")


def bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_private(column: Column) -> bool:
    names = column.name, column.part, re.sub(r"^(?:panel|Location)-", "", column.import_id)
    if any(_PRIVATE_NAME.fullmatch(bare(name)) for name in names):
        return True
    filled = column.filled
    if sum(bool(_ADDRESS.fullmatch(cell)) for cell in filled) > len(filled) / 4:
        return True
    is_typed = column.import_id.endswith("TEXT") or len(set(filled)) > max(len(filled) / 2, 7)
    return bool(is_typed and _ASKS_WHO.search(column.wording[-300:]))


def is_the_services(column: Column) -> bool:
    """Such as dates, timings, a quiz's marks and the order of display."""
    suffixed = _SERVICE_ID.search(column.import_id) or _SERVICE_SUFFIX.search(column.name)
    is_marks = bare(column.name) in ("score", "totalscore") and all(map(_MARKS.fullmatch, column.filled))
    return bool(suffixed or is_marks or _SERVICE_NAME.fullmatch(bare(column.name)))


def without_addresses(text: str) -> str:
    """People type their e-mail address into any box."""
    return _ADDRESS.sub("[address]", text)
