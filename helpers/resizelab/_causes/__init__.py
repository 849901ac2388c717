"""Why an output leaves the definition: measure the resize, read each axis, and confirm. It imports no torch."""
