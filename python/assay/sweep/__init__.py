"""One call's edge cases: other sizes, layouts and values, for which its arguments are the example."""
