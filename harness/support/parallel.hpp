#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace assay {

inline constexpr std::int64_t parallel_block = 1 << 15;

/// Calls `body(i)` for each i below `count`, on all cores if that, or `elements`, is many. `body` must not throw.
template <class Body>
void parallel_for(std::int64_t count, Body body, [[maybe_unused]] std::int64_t elements = 0) {
#pragma omp parallel for if (std::max(count, elements) > parallel_block)
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

/// Calls `body(offset, bytes)` over a range of memory, on all cores.
template <class Body>
void in_pieces(std::size_t bytes, Body body) {
  constexpr std::size_t piece = std::size_t{2} << 20;
#pragma omp parallel for if (bytes > piece)
  for (std::size_t offset = 0; offset < bytes; offset += piece) body(offset, std::min(piece, bytes - offset));
}

/// Folds with `add(total, i)` and `total.merge(part)`. Blocks are fixed, so the result doesn't depend on the cores.
template <class Total, class Add>
Total parallel_fold(std::int64_t count, Add add) {
  const std::int64_t blocks = (count + parallel_block - 1) / parallel_block;
  std::vector<Total> parts(blocks);
#pragma omp parallel for if (blocks > 1)
  for (std::int64_t block = 0; block < blocks; ++block) {
    Total part{};
    const std::int64_t end = std::min(count, (block + 1) * parallel_block);
    for (std::int64_t i = block * parallel_block; i < end; ++i) add(part, i);
    parts[block] = part;
  }
  Total total{};
  for (const Total& part : parts) total.merge(part);
  return total;
}

template <class Term>
auto parallel_sum(std::int64_t count, Term term) {
  struct Sum {
    decltype(term(0)) value{};
    void merge(const Sum& part) { value += part.value; }
  };
  return parallel_fold<Sum>(count, [&](Sum& sum, std::int64_t i) { sum.value += term(i); }).value;
}

/// How many indices satisfy a test, and the lowest that does.
struct Matches {
  std::int64_t count = 0;
  std::int64_t first = 0;

  void merge(const Matches& later) {
    if (count == 0) first = later.first;
    count += later.count;
  }
};

template <class Test>
Matches parallel_find(std::int64_t count, Test test) {
  return parallel_fold<Matches>(count, [&](Matches& matches, std::int64_t i) {
    if (test(i)) matches.merge({1, i});
  });
}

}  // namespace assay
