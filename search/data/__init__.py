"""Data sets: users' tables, and the built-in ones."""
