"""Results as files: saved data, scripts and reports."""
