#include "harness/driver/preflight.hpp"

#include "harness/catalog/plugins.hpp"
#include "harness/launch/footprint.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// The reference as a variant also holds every tensor as f64.
double widened_bytes(const Declaration& op, Pass inputs, Pass outputs) {
  double bytes = 0;
  for (const auto& tensors : {op.inputs(inputs), op.outputs(outputs)}) {
    for (const TensorSpec* tensor : tensors)
      bytes += sizeof(double) * static_cast<double>(element_count(tensor->shape));
  }
  return bytes;
}

void require_room(const Experiment& experiment, const Declaration& op, double needed, std::size_t available,
                  std::string_view where) {
  if (needed <= static_cast<double>(available)) return;
  const TensorSpec* largest = std::ranges::max(
      op.inputs(Pass::forward).empty() ? op.outputs(Pass::forward) : op.inputs(Pass::forward), {}, &TensorSpec::bytes);
  throw machine_limit("{}: too large for memory: with {} of shape {} it needs {} of {} memory, and there is {}",
                      experiment.place, largest->name, shape_phrase(largest->shape), bytes_text(needed), where,
                      bytes_text(static_cast<double>(available)));
}

}  // namespace

void require_no_overwrite(const std::vector<Experiment>& experiments, const Path& report) {
  const auto require_other = [&](const Path& file) {
    if (same_file(file, report)) throw bad_input("the report would overwrite {}, which this run reads", file.string());
  };
  std::ranges::for_each(loaded_plugin_paths(), require_other);
  for (const Experiment& experiment : experiments) {
    if (const auto& problem = experiment.problem) {
      std::ranges::for_each(std::array{problem->file, problem->workloads}, require_other);
      for (const auto& solution : problem->solutions) require_other(solution.second);
    }
    for (const auto& entry : experiment.inputs) require_other(entry.second.file);
    for (const auto& entry : experiment.expect) require_other(entry.second.file);
  }
}

void require_dump_folder(const Path& folder) {
  Path existing = folder;
  while (existing.has_relative_path() && !std::filesystem::exists(existing)) existing = existing.parent_path();
  if (existing.empty() || std::filesystem::is_directory(existing)) return;
  throw bad_input("--dump {}: {} is a file, not a folder", folder.string(), existing.string());
}

std::vector<Hashes> validate_data(const Plan& plan) {
  const std::size_t host_bytes = host_memory_bytes();
  std::vector<Hashes> hashes;
  for (const Experiment& experiment : plan.experiments) {
    const auto op = experiment.declare();
    if (!experiment.from_edge_sweep)
      require_room(experiment, *op, host_made_bytes(experiment, *op), host_bytes, "host");
    hashes.push_back(validate_given_values(experiment, *op));
  }
  return hashes;
}

void require_memory(const Plan& plan, std::optional<std::size_t> gpu_bytes) {
  const std::size_t host_bytes = host_memory_bytes();
  for (const Case& planned : plan.cases) {
    const Experiment& experiment = plan.experiments[planned.experiment];
    if (experiment.from_edge_sweep) continue;  // Nobody asked for its size, so the engine skips it if need be
    const auto op = experiment.declare();
    const VariantSpec& variant = *op->find_variant(planned.variant);
    if (variant.needs_gpu() && !gpu_bytes) continue;
    const bool on_gpu = variant.on_gpu && gpu_bytes;
    const double buffers = buffer_bytes(*op, experiment.widest_pass(), planned.pass) +
                           (planned.variant == "cpu" ? widened_bytes(*op, experiment.widest_pass(), planned.pass) : 0);
    const double gpu_reference = on_gpu && keeps_truth_on_gpu(*op) ? reference_bytes(experiment, *op) : 0;
    require_room(experiment, *op, buffers + gpu_reference, on_gpu ? *gpu_bytes : host_bytes, on_gpu ? "GPU" : "host");
    const double host_reference = reference_bytes(experiment, *op) - gpu_reference;
    require_room(experiment, *op, host_made_bytes(experiment, *op) + host_reference + (on_gpu ? 0 : buffers),
                 host_bytes, "host");
  }
}

}  // namespace assay
