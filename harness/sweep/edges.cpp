#include "harness/sweep/edges.hpp"

#include <array>
#include <set>

#include "harness/catalog/catalog.hpp"
#include "harness/data/host_tensor.hpp"
#include "harness/support/hash.hpp"
#include "harness/sweep/recipes.hpp"

namespace assay {
namespace {

using Kind = ParamSpec::Kind;

constexpr std::array<std::int64_t, 8> small_sizes{1, 2, 3, 4, 5, 8, 13, 17};

template <class Choices>
auto pick(const Choices& choices, Random& random) {
  return choices[random.integer(0, std::ssize(choices) - 1)];
}

/// A hazard gets targeted cases instead, on the ops and sizes that show it.
std::string draw_style(Random& random) {
  for (const auto names = names_of(DataStyle{});;) {
    const auto style = static_cast<DataStyle>(random.integer(0, std::ssize(names) - 1));
    if (!plants_hazard(style)) return std::string(name_of(style));
  }
}

ParamValue draw_option(const ParamSpec& param, Random& random) {
  if (param.universal && param.name == "data") return draw_style(random);
  if (param.universal && param.name != "misalign") return param.fallback;
  if (param.kind == Kind::choice) return pick(param.choices, random);
  if (param.kind == Kind::flag) return random.integer(0, 1) == 1;
  if (param.kind != Kind::integer || random.integer(0, 1) == 0) return param.fallback;
  return param.universal ? random.integer(1, 3) : random.integer(-1, 4);
}

/// Successive turns give each axis each awkward size. The other axes are random.
Params draw_params(const Declaration& example, std::size_t turn, bool keep_small, Random& random) {
  std::size_t axis_count = 0;
  for (const ParamSpec& param : example.params) axis_count += param.axes().size();
  Params params;
  std::size_t axis = 0;
  for (const ParamSpec& param : example.params) {
    Shape axes = param.axes();
    for (std::int64_t& size : axes) {
      size = keep_small || random.integer(0, 1) == 0 ? pick(small_sizes, random) : pick(awkward_lengths, random);
      if (axis++ == turn % axis_count) size = awkward_lengths[turn / axis_count % awkward_lengths.size()];
      size = param.only_lengths.empty() ? std::max(size, param.least) : pick(param.only_lengths, random);
    }
    params[param.name] = param.is_size() ? param.with_axes(axes) : draw_option(param, random);
  }
  return params;
}

bool is_small_and_valid(const std::string& op, DType dtype, const Params& params) {
  try {
    const auto declaration = declare(op, {dtype, params, {}});
    return declaration->held_elements <= max_small_elements &&
           std::ranges::all_of(declaration->tensors, [](const TensorSpec& tensor) {
             return element_count(tensor.shape) <= max_small_elements;
           });
  } catch (const ParamError&) {
    return false;
  }
}

Params all_params(const Declaration& op) {
  Params params;
  for (const ParamSpec& param : op.params) params[param.name] = param.value;
  return params;
}

}  // namespace

std::vector<Params> edge_params(const std::string& op, DType dtype, std::uint64_t seed, std::size_t count,
                                Giants giants) {
  constexpr int attempts = 24;
  Random random(stream_key(seed, name_of(dtype)));
  std::vector<Params> found;
  std::set<Params> seen;
  for (std::size_t turn = 0; found.size() < count && turn < 2 * count + awkward_lengths.size(); ++turn) {
    for (int attempt = 0; attempt < attempts; ++attempt) {
      const Params params = draw_params(example_of(op), turn, attempt >= attempts / 2, random);
      if (seen.contains(params) || !is_small_and_valid(op, dtype, params)) continue;
      seen.insert(params);
      found.push_back(params);
      break;
    }
  }
  seen.clear();
  for (const Params& params : found) seen.insert(all_params(*declare(op, {dtype, params, {}})));
  for (Params& params : targeted_edge_params(op, dtype, seed, giants)) {
    if (seen.insert(all_params(*declare(op, {dtype, params, {}}))).second) found.push_back(std::move(params));
  }
  return found;
}

std::vector<Params> simpler_params(const Declaration& op) {
  const Params current = all_params(op);
  std::vector<Params> simpler;
  const auto offer = [&](const ParamSpec& param, const ParamValue& value) {
    Params params = current;
    params[param.name] = value;
    if (params != current && std::ranges::find(simpler, params) == simpler.end()) simpler.push_back(std::move(params));
  };
  for (const ParamSpec& param : op.params) {
    if (!param.is_size()) offer(param, param.fallback);
  }
  // To 1, then by a half, an eighth and one. Never to 0: an empty tensor hides most faults.
  for (const std::int64_t divisor : {1, 2, 8, INT32_MAX}) {
    for (const ParamSpec& param : op.params) {
      const Shape axes = param.axes();
      for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        Shape smaller = axes;
        smaller[axis] = std::max<std::int64_t>(1, axes[axis] - std::max<std::int64_t>(1, axes[axis] / divisor));
        if (smaller[axis] < axes[axis]) offer(param, param.with_axes(smaller));
      }
    }
  }
  return simpler;
}

}  // namespace assay
