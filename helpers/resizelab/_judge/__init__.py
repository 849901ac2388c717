"""Grades, findings and their words. It starts no process: it is handed a function that runs things."""
