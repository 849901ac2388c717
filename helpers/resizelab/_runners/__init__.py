"""The runners, as data. Each writes the source of one call, which a worker executes and a panel shows."""
