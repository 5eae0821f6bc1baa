"""What every layer shares: errors, personas, messages, the events of a case, seeding and secrets."""
