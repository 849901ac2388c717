"""A run as a program: its ops and their values, and what each line adds to the error."""
