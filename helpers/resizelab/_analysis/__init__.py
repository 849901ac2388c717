"""Judge the runs: bounds, causes and verdicts. Nothing here draws."""
