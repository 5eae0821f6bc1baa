"""Compares people with agents whose answers are already recorded. No model is called."""
