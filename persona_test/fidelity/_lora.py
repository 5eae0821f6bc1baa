"""Moved to persona_test.models.lora."""

from persona_test.models.lora import LoraSettings, check_trainable, train_adapter

__all__ = ["LoraSettings", "check_trainable", "train_adapter"]
