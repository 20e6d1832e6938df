"""Model files: how a matcher is written, identified and read."""
