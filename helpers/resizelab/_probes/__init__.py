"""Questions that take further runs."""
