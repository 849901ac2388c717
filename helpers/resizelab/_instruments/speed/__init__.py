"""Which of several resizes is faster, and why."""
