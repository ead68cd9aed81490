// usage: near_duplicates FILE...
// Prints each paragraph that is much like an earlier one: their estimated similarity, the earlier place, and its own.

#include <assay/kernels/minhasher.hpp>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <map>
#include <unordered_map>

namespace {

constexpr std::int64_t dim = INT32_MAX;  // Columns are hashes of text, which only the seeded hasher has room for
constexpr std::size_t samples = 128;
constexpr std::size_t band_samples = 4;  // A pair at the least similarity then shares a band 99 times in 100
constexpr double least_similarity = 0.6;

/// A row for each paragraph, which counts its runs of three words.
struct Paragraphs {
  std::vector<std::string> places;
  std::vector<std::int64_t> row_ptr{0};
  std::vector<std::int32_t> cols;
  std::vector<float> weights;

  void add(const std::string& place, const std::vector<std::string>& words) {
    std::map<std::int32_t, float> counts;
    for (std::size_t i = 2; i < words.size(); ++i) {
      ++counts[static_cast<std::int32_t>(std::hash<std::string>()(words[i - 2] + ' ' + words[i - 1] + ' ' + words[i]) %
                                         dim)];
    }
    if (counts.empty()) return;
    for (const auto& [column, count] : counts) {
      cols.push_back(column);
      weights.push_back(count);
    }
    places.push_back(place);
    row_ptr.push_back(std::ssize(cols));
  }

  bool read(const std::string& path) {
    std::ifstream file(path);
    std::vector<std::string> words;
    std::size_t first_line = 1;
    std::size_t number = 1;
    for (std::string line; std::getline(file, line); ++number) {
      if (line.find_first_not_of(" \t\r") == std::string::npos) {
        add(path + ':' + std::to_string(first_line), words);
        words.clear();
        first_line = number + 1;
      }
      bool in_word = false;
      for (const unsigned char c : line) {
        const bool is_letter = std::isalnum(c) != 0 || c >= 0x80;
        if (is_letter && !in_word) words.emplace_back();
        if (is_letter) words.back() += static_cast<char>(std::tolower(c));
        in_word = is_letter;
      }
    }
    add(path + ':' + std::to_string(first_line), words);
    return file.eof() && !file.bad();
  }
};

/// Only rows that agree on a whole band of samples are compared. A row that found its match leaves the field to that.
void print_matches(const Paragraphs& paragraphs, const std::vector<std::int32_t>& hashes) {
  const auto run = [&](std::size_t row, std::size_t sample, std::size_t count) {
    return std::string_view(reinterpret_cast<const char*>(&hashes[2 * (row * samples + sample)]),
                            count * 2 * sizeof(std::int32_t));
  };
  std::unordered_map<std::string_view, std::vector<std::size_t>> rows_by_band;
  for (std::size_t row = 0; row < paragraphs.places.size(); ++row) {
    std::pair<double, std::size_t> best;
    for (std::size_t band = 0; band < samples; band += band_samples) {
      for (const std::size_t earlier : rows_by_band[run(row, band, band_samples)]) {
        double equal = 0;
        for (std::size_t sample = 0; sample < samples; ++sample)
          equal += run(row, sample, 1) == run(earlier, sample, 1);
        best = std::max(best, {equal / samples, earlier});
      }
    }
    if (best.first >= least_similarity) {
      std::printf("%.2f\t%s\t%s\n", best.first, paragraphs.places[best.second].c_str(), paragraphs.places[row].c_str());
      continue;
    }
    for (std::size_t band = 0; band < samples; band += band_samples)
      rows_by_band[run(row, band, band_samples)].push_back(row);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Paragraphs paragraphs;
  for (const std::string& path : std::vector<std::string>(argv + 1, argv + argc)) {
    if (paragraphs.read(path)) continue;
    std::cerr << "can't read " << path << '\n';
    return 2;
  }
  if (argc < 2) {
    std::cerr << "usage: near_duplicates FILE...\n";
    return 2;
  }

  std::vector<std::int32_t> hashes(2 * samples * paragraphs.places.size());
  assay::kernels::MinHasher hasher;
  assay::kernels::Status status = hasher.create_seeded(dim, samples, 1);
  if (status.ok()) {
    status = hasher.hash({.rows = std::ssize(paragraphs.places),
                          .nnz = std::ssize(paragraphs.cols),
                          .weights = paragraphs.weights.data(),
                          .cols = paragraphs.cols.data(),
                          .row_ptr = paragraphs.row_ptr.data()},
                         hashes.data());
  }
  if (!status.ok()) {
    std::cerr << status.message() << '\n';
    return 3;
  }
  print_matches(paragraphs, hashes);
}
