"""Questions that take further runs: weights, stages, dispatch and shrinking."""
