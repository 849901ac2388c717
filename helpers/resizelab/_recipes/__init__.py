"""Recipes: every way of resizing that the kit can name. They extend the referee's axis and problem from outside."""
