"""One folder for each feature beyond the core. The core imports none of them, so each can be deleted."""
