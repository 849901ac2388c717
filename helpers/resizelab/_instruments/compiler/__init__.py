"""Questions for the compiler: which stage changes the numbers, and who handles the call."""
