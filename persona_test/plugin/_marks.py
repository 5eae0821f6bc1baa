"""What the plugin hangs on pytest's objects, to know them again."""

# On a check's function.
SPEC_ATTRIBUTE = "persona_test_spec"
# On a worker's reports.
MAIL_ATTRIBUTE = "persona_test_mail"
# In a module's globals: the gated checks that it defines, collected or not.
DECLARED_GATES = "_persona_test_gates"
