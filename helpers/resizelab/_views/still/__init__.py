"""Figures, tables and pages, which need no kernel."""
