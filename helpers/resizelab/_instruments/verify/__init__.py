"""Whether a function is a right resize: generated cases, the checks around each call, and the report."""
