"""Modules that stand in for other packages: only the import changes."""
