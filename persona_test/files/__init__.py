"""From bytes to rows and documents, and back: with limits, versions and safe writes."""
