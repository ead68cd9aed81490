"""Runs a pytest suite's checks in workers, and gates them against a revision."""
