"""Moved to persona_test.models.local.lora."""

from persona_test.models.local.lora import LoraSettings, check_trainable, train_adapter

__all__ = ["LoraSettings", "check_trainable", "train_adapter"]
