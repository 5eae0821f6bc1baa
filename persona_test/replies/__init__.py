"""From a reply's text to its meaning."""
