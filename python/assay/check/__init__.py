"""One call in the caller's process: `assay.check`, `assay.assert_correct` and `assay.bench`."""
