"""Ops and variants that a Python file declares for the program."""
