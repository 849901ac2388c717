"""What to run on: files, patterns and typed sizes."""
