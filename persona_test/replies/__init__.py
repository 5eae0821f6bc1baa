"""Parsers that read a choice, a rating, a refusal or a break of character from a reply."""
