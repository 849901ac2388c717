"""Running a case, and the questions about it that take further runs."""
