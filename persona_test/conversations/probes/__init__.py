"""Probes: questions with a known answer, written from a character's card and asked in long conversations."""
