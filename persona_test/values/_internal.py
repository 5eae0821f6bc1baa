from persona_test.values.motives import SCHWARTZ_VALUES, Value

__all__ = ["SCHWARTZ_VALUES", "Value"]
