"""The local route: a model from the Hugging Face hub or a folder, run by transformers in this process."""

from persona_test.models._local._route import LocalBackend

__all__ = ["LocalBackend"]
