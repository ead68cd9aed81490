#pragma once

// Which hazards an edge sweep combines, and at which lengths. A config's sweep turns a recipe into an op's parameters,
// and a call from Python into tensors like those of its example.

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace assay {

/// One way in which cases differ, such as their data. Its first level is the harmless one.
struct Factor {
  std::string name;
  std::vector<std::string> levels;
};

/// A level for each factor. One that is left out has its first.
using Recipe = std::map<std::string, std::string>;

/// Few recipes in which each level of each factor meets each of every other, unless no legal recipe is found for the
/// two.
std::vector<Recipe> covering_pairs(const std::vector<Factor>& factors, std::uint64_t key,
                                   const std::function<bool(const Recipe&)>& is_legal = {});

/// The recipes that find the most for their cost. Most share their sizes, so that a kernel is compiled only a few
/// times.
std::vector<Recipe> short_sweep();

inline constexpr std::array<std::int64_t, 16> awkward_lengths{1,  33,  0,    257, 1025, 31, 255, 1023,
                                                              32, 256, 1024, 2,   7,    67, 131, 521};
/// Beyond the 16,384 columns at which most kernels start to loop. A block for a longer row can take a minute to
/// compile.
inline constexpr std::int64_t long_row = 16'411;
/// Beyond the 32,768 columns that a softmax may hold in one block.
inline constexpr std::int64_t longer_row = 33'797;
/// Beyond the 65,535 blocks of a grid's second and third dimension.
inline constexpr std::int64_t many_rows = 70'001;
/// Beyond those, what 16 bits can index, and shared memory for a row of any type.
inline constexpr std::int64_t seam_length = 200'003;

/// Large values overflow a careless exponential, and beside small ones an epsilon counts.
inline constexpr double large_scale = 0x1p6;
inline constexpr double small_scale = 0x1p-10;

}  // namespace assay
