"""Readers of character files and chat logs."""
