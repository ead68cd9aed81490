#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

/// A text as word ids. Ids go by falling frequency in the training part, and words seen less than twice there share
/// one.
struct Corpus {
  std::vector<std::int32_t> training;
  std::vector<std::int32_t> held_out;  ///< Every tenth stretch of 100 words
  std::vector<std::int64_t> counts;    ///< Of each id, in the training part

  /// A folder stands for the files in it. Throws if a file can't be read, or there is too little text.
  static Corpus read(const std::vector<std::filesystem::path>& paths);

  [[nodiscard]] double unigram_perplexity() const;

  /// About sqrt(vocabulary) classes, with equal sums of the roots of their words' counts. That keeps both the frequent
  /// words' classes and the rare words' small.
  [[nodiscard]] std::vector<std::int32_t> class_starts() const;
};
