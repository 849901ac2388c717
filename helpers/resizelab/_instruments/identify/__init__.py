"""Naming an unknown resize, and writing code that reproduces it."""
