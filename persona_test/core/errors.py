"""The exceptions that every layer shares, and the one for a missing optional dependency."""

import importlib
import re
from typing import Any, ClassVar, Literal

FailureKind = Literal["infrastructure", "rejected", "filtered", "too_long"]

# How sqlite3, signal, tkinter and greenlet say that an object belongs to another thread. They have no type for it.
_THREAD_BOUND = re.compile(
    r"in that same thread|only works in main thread|main thread is not|to a different thread"
    # CPython 3.11 can raise this when two threads parse source code at once.
    r"|AST constructor recursion depth mismatch"
)


class PersonaTestError(Exception):
    """An error whose message is meant for the user. It is shown without a traceback."""

    # How a case's result describes a call that failed with it.
    kind: ClassVar[FailureKind] = "infrastructure"


class InputError(PersonaTestError):
    """A file, option or argument is wrong. The message names the place and the remedy. It stops the check."""


class ModelError(PersonaTestError):
    """One model call gave no usable reply. Unless the agent recovers, its case is an error; other cases go on."""


class FatalModelError(ModelError):
    """No later call can succeed either, as with a bad key or a spent quota, so the run stops."""


class CostLimitReached(FatalModelError):
    """The next call could take the run over `--persona-max-cost`."""


class RequestRejected(ModelError):
    """The provider received the request and refused it, as it would in production.

    An agent may handle this, and its reply is then scored. Any other `ModelError` is a failure of the test's own
    infrastructure.
    """

    kind: ClassVar[FailureKind] = "rejected"


class ContentFiltered(RequestRejected):
    """The provider's content filter blocked the prompt or the reply."""

    kind = "filtered"


class PromptTooLong(RequestRejected):
    """The prompt and its token limit exceed the model's context length. The caller may shorten it and try again."""

    kind = "too_long"


class AgentError(PersonaTestError):
    """The agent under test crashed, or returned something other than text."""


class Skip(Exception):
    """Raise this in a check's body to skip the case, from code that does not import pytest."""


class RestartCase(BaseException):
    """Asks the runner to run the case again. It is no `Exception`, so an agent's `except Exception` cannot hide it."""


class StaleSession(RestartCase):
    """An agent that was sent its cached turns again did not give the cached replies."""


class MustRunSerially(RestartCase):
    """The case is about to change something that all threads share."""


def needs_serial_run(error: BaseException | None) -> bool:
    """Whether the error comes from running beside other cases, or on another thread than the fixtures did."""
    while error is not None:
        is_crash = isinstance(error, Exception) and not isinstance(error, AssertionError)
        if isinstance(error, MustRunSerially) or (is_crash and _THREAD_BOUND.search(str(error))):
            return True
        error = error.__cause__
    return False


def require(module: str, *, extra: str) -> Any:
    """Import a module, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        reason = str(error)
    raise InputError(
        f"This needs {module}, which cannot be imported ({reason}). "
        f'In your copy of persona-test, run: pip install ".[{extra}]"'
    )
