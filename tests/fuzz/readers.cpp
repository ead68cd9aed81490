#include "tests/fuzz/readers.hpp"

#include "harness/compare/merge.hpp"
#include "harness/config/config.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/config/plan.hpp"
#include "harness/data/stored_tensor.hpp"
#include "harness/export/exports.hpp"

namespace assay::fuzz {
namespace {

/// Nothing is there, so the only files that an input can reach are those that it names in full.
constexpr const char* base = "/nonexistent";

bool names_a_library_or_outside_file(const Node& root) {
  const std::string text = json_text(root.json());
  return text.find("\"plugins\"") != std::string::npos || text.find("\"/") != std::string::npos;
}

bool is_small(const Declaration& op) {
  return std::ranges::all_of(op.tensors, [](const TensorSpec& tensor) { return tensor.bytes() < 100'000; });
}

}  // namespace

void config(std::string_view bytes) {
  const Document document("fuzz", bytes);
  if (names_a_library_or_outside_file(document.root())) return;
  const Plan plan = make_plan(read_config(document.root(), base), true);
  const Experiment& experiment = plan.experiments.front();
  if (const auto op = experiment.declare(); is_small(*op)) validate_given_values(experiment, *op);

  // Replay depends on this round trip.
  const Json resolved = experiment_json(experiment, base);
  if (experiment_json(read_resolved_experiment(Document("again", &resolved).root(), base), base) != resolved) {
    throw std::logic_error("a resolved experiment reads back as another");
  }
}

void tensor_file(std::string_view bytes) {
  const StoredTensor stored = [bytes] {
    if (bytes.starts_with("PK")) return parse_npz(bytes, "indptr", Wanted::values);
    return bytes.starts_with('\x93') ? parse_npy(bytes) : parse_safetensors(bytes, "x");
  }();
  for (const DType type : {DType::f64, DType::bf16, DType::i64, DType::f16, DType::i32, DType::u32}) {
    std::ignore = stored.read_as(type, "x");
  }
}

void report(std::string_view bytes) {
  const Report stored("fuzz", bytes);
  const Reports twice(2, results_of(stored, "fuzz"));
  std::ignore =
      as_markdown(twice, {}) + as_html(twice, {}) + as_junit(twice) + as_csv(twice) + as_google_benchmark(twice);
  if (names_a_library_or_outside_file(stored.root())) return;
  merge_reports({{"fuzz", &stored}}, "");
  for (const Node& entry : stored.cases()) {
    changed_tensor(entry.json(), {{"x", "0"}});
    read_resolved_experiment(stored.experiment_of(entry), base);
  }
}

}  // namespace assay::fuzz
