"""Reads chat logs: files become records, records become fragments, and fragments are joined into chats."""

from persona_test.conversations.importers.logs._reading import Log as Log
from persona_test.conversations.importers.logs._reading import load_chats
from persona_test.conversations.importers.logs._reading import log_files as log_files

__all__ = ["load_chats"]
