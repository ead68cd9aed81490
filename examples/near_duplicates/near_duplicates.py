"""usage: near_duplicates.py FILE...

Prints each UTF-8 document that is much like an earlier one: their estimated similarity, the earlier name, and its own.
"""

import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from datasketch import MinHashLSH, WeightedMinHash
from scipy import sparse

from assay.minhash import WeightedMinHasher

DIM = 2**31 - 1  # Columns are hashes of text, which only the philox tables have room for
LEAST_SIMILARITY = 0.6


def columns_of(path: Path) -> list[int]:
    """One for each run of three words."""
    words = re.findall(r"\w+", path.read_text("utf-8-sig").casefold())
    runs = (" ".join(words[start : start + 3]) for start in range(max(len(words) - 2, bool(words))))
    return [zlib.crc32(run.encode()) % DIM for run in runs]


def print_near_duplicates(documents: Sequence[tuple[Path, list[int]]]) -> None:
    offsets = np.cumsum([0, *(len(columns) for _, columns in documents)])
    entries = np.ones(offsets[-1]), [column for _, columns in documents for column in columns], offsets
    hasher = WeightedMinHasher(DIM, tables="philox")
    sketches = [WeightedMinHash(hasher.seed, row) for row in hasher(sparse.csr_array(entries, (len(documents), DIM)))]

    index = MinHashLSH(LEAST_SIMILARITY, hasher.samples, weights=(0.1, 0.9))  # A false candidate costs little
    for number, sketch in enumerate(sketches):
        for earlier in sorted(index.query(sketch)):
            if (similarity := sketch.jaccard(sketches[earlier])) >= LEAST_SIMILARITY:
                print(f"{similarity:.2f}", documents[earlier][0], documents[number][0], sep="\t")
        index.insert(number, sketch)


def main(names: Sequence[str]) -> None:
    documents = []
    for path in map(Path, names):
        try:
            documents.append((path, columns_of(path)))
        except (OSError, UnicodeDecodeError) as error:
            sys.exit(f"{path}: {error}")
    print_near_duplicates([(path, columns) for path, columns in documents if columns])


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
