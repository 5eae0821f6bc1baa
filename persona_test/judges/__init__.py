"""Judges: what scores a text, and how far each agrees with people."""

from persona_test.judges._judge import Judge
from persona_test.judges._opening import open_judge
from persona_test.judges._prompts import JudgePrompts
from persona_test.judges._rubric import Rating, Rubric
from persona_test.judges._rubric_files import load_rubrics

__all__ = ["Judge", "JudgePrompts", "Rating", "Rubric", "load_rubrics", "open_judge"]
