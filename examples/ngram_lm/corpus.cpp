#include "corpus.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <string>
#include <unordered_map>

namespace {

constexpr std::size_t stretch_words = 100;

bool is_held_out(std::size_t position) { return position / stretch_words % 10 == 9; }

/// Runs of letters and digits, in lower case. Bytes beyond ASCII count as letters.
void append_words(const std::filesystem::path& path, std::vector<std::string>& words) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("can't read " + path.string());
  bool in_word = false;
  for (int byte = file.get(); byte != EOF; byte = file.get()) {
    const bool is_letter = std::isalnum(byte) != 0 || byte >= 0x80;
    if (is_letter && !in_word) words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(byte));
    in_word = is_letter;
  }
}

std::vector<std::string> words_in(const std::vector<std::filesystem::path>& paths) {
  std::vector<std::string> words;
  for (const auto& path : paths) {
    std::set<std::filesystem::path> files{path};
    if (is_directory(path)) {
      files.clear();
      for (const auto& entry : std::filesystem::directory_iterator(path)) {
        if (entry.is_regular_file()) files.insert(canonical(entry.path()));  // Links would repeat a text
      }
    }
    for (const auto& file : files) append_words(file, words);
  }
  return words;
}

}  // namespace

Corpus Corpus::read(const std::vector<std::filesystem::path>& paths) {
  const std::vector<std::string> words = words_in(paths);
  if (words.size() < 10 * stretch_words) throw std::runtime_error("the text needs at least 1,000 words");
  std::unordered_map<std::string, std::int64_t> seen;
  for (std::size_t i = 0; i < words.size(); ++i) seen[words[i]] += is_held_out(i) ? 0 : 1;

  std::vector<std::pair<std::int64_t, std::string>> ranked{{1, ""}};  // The empty word stands for the rare ones
  for (const auto& [word, count] : seen) {
    if (count < 2) ranked.front().first += count;
    if (count >= 2) ranked.emplace_back(count, word);
  }
  std::ranges::sort(ranked, std::greater());

  Corpus corpus;
  std::unordered_map<std::string, std::int32_t> ids;
  for (const auto& [count, word] : ranked) {
    ids.emplace(word, static_cast<std::int32_t>(corpus.counts.size()));
    corpus.counts.push_back(count);
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    (is_held_out(i) ? corpus.held_out : corpus.training).push_back(ids.at(ids.contains(words[i]) ? words[i] : ""));
  }
  return corpus;
}

double Corpus::unigram_perplexity() const {
  double loss = 0;
  for (const std::int32_t id : held_out)
    loss += std::log(static_cast<double>(training.size() + 1) / static_cast<double>(counts[id]));
  return std::exp(loss / static_cast<double>(held_out.size()));
}

std::vector<std::int32_t> Corpus::class_starts() const {
  double whole = 0;
  for (const std::int64_t count : counts) whole += std::sqrt(count);
  const double share = whole / std::sqrt(counts.size());
  std::vector<std::int32_t> starts{0};
  double gathered = 0;
  for (std::size_t id = 0; id < counts.size(); ++id) {
    gathered += std::sqrt(counts[id]);
    if (gathered < share && id + 1 < counts.size()) continue;
    starts.push_back(static_cast<std::int32_t>(id + 1));
    gathered = 0;
  }
  return starts;
}
