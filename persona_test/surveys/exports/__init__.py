"""Reads what survey services and statistics programs export, with no codebook."""
