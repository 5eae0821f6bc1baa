"""What every layer shares: errors, personas, messages, the case context and its events, seeding and secrets."""

VERSION = "0.2.0"
