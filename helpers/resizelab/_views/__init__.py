"""Show results: widgets, figures and pages."""
