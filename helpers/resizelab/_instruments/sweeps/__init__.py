"""Many cases at once: sweeps, their map, shrinking a failure, and capturing the resizes of a model."""
