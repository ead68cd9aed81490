#include "tests/fuzz/readers.hpp"

#include "harness/compare/merge.hpp"
#include "harness/config/config.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/config/plan.hpp"
#include "harness/data/stored_tensor.hpp"
#include "harness/export/exports.hpp"
#include "harness/report/codec.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/support/json_text.hpp"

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
  if (experiment_json(read_resolved_experiment(Document("again", &resolved).root(), {base}), base) != resolved) {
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
  const Reports twice(2, parse_report("fuzz", std::string(bytes)));
  const Report& stored = twice.front();
  const bool is_tuned = std::ranges::any_of(stored.cases, [](const CaseRecord& each) { return bool{each.tuning}; });
  for (const ExportFormat& format : export_formats()) {
    if (is_tuned || format.name != winners_format().name) std::ignore = format.write(twice, {});
  }
  std::ignore = parse_report("again", json_text(to_json(stored)));
  if (!stored.config) return;
  const Json config = to_json(*stored.config);
  const Document document("config", &config);
  if (names_a_library_or_outside_file(document.root())) return;
  Merger merger("");
  merger.add(stored);
  std::ignore = std::move(merger).finish();
  const TensorScope scope = tensor_scope(document.root(), base);
  for (const Node& experiment : document.root().at("experiments").elements())
    read_resolved_experiment(experiment, scope);
}

}  // namespace assay::fuzz
