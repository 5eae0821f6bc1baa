"""The errors that every layer shares."""


class PersonaTestError(Exception):
    """An error whose message is meant for the user, and is shown without a traceback."""


class InputError(PersonaTestError):
    """A file, option or argument is wrong. The message names the place and the remedy. It stops the check."""


class ModelError(PersonaTestError):
    """One call gave no usable reply. Its case is an error, and the other cases go on."""


class FatalModelError(ModelError):
    """No later call can succeed either (a bad key, a spent quota, the cost limit), so the run stops."""


class PromptTooLong(ModelError):
    """The prompt and the room for its reply exceed the model's window. The caller may shorten it and ask again."""


class AgentError(PersonaTestError):
    """The agent under test crashed, or returned something other than text."""


class Skip(Exception):
    """Raised in a check's body to skip the case, by code that does not import pytest."""


class StartOver(BaseException):
    """Asks the runner to run the case again from its start. No `except Exception` in an agent can swallow it."""


class StaleSession(StartOver):
    """An agent that was brought up to date did not say again what the cache had said for it."""


class MustRunAlone(StartOver):
    """The case is about to change something that all threads share."""
