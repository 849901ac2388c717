"""Worker processes, and sending work to them."""
