"""What to run: the call, and the files and patterns that it runs on."""
