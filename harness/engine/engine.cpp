#include "harness/engine/engine.hpp"

#include "harness/check/checks.hpp"
#include "harness/check/footprint.hpp"
#include "harness/config/resizer.hpp"
#include "harness/engine/configuration.hpp"
#include "harness/engine/dump.hpp"
#include "harness/engine/edge_size.hpp"
#include "harness/engine/timing.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

struct Skipped {
  std::string reason;
};

/// Empty unless the mode times a graph.
Action graph_for(const Launcher& launcher, Mode mode) {
  if (mode != Mode::graph) return {};
  const Device::Capture captured = launcher.device().capture(launcher.bare_call());
  if (!captured.replay) throw Skipped{"can't be captured in a graph: " + captured.obstacle};
  return captured.replay;
}

/// Takes every path through the variant for a sanitizer to watch, and reads what each wrote.
void exercise(const Launcher& launcher) {
  const Phase phase(Phase::check);
  launcher.run();
  std::ignore = launcher.hashes();
  if (launcher.pass() == Pass::train && launcher.variant().backward)
    launcher.run({.route = RunOptions::Route::separate, .diagnostics = true});
  if (!launcher.overwriters().empty()) launcher.run({.in_place = true});
}

TimingRecord time_briefly(const Workload& workload, const Launcher& launcher, Mode mode) {
  TimingOptions options = workload.experiment().settings.timing;
  options.max_seconds /= 4;
  launcher.run({.as_timed = true});
  return time_case(workload, launcher, mode, graph_for(launcher, mode), options);
}

/// A configuration that won't compile or launch leaves the device usable, so its failure needn't cost the process.
void try_out(const Launcher& launcher, CaseRecord& record) {
  const Phase phase(Phase::check);
  const auto fail = [&](const char* check, const std::string& detail) {
    record.add_check({.name = check, .status = CheckResult::Status::fail, .detail = detail});
  };
  try {
    launcher.run();
  } catch (const EarlyVerdict&) {
    throw;
  } catch (const std::exception& error) {
    launcher.device().finish();  // Throws again after an error that sticks
    fail("launch", error.what());
  }
  if (const auto damage = launcher.damage()) fail("memory", *damage);
}

void screen(const Launcher& launcher, const Request& request, CaseRecord& record) {
  try_out(launcher, record);
  if (record.failed()) return;
  if (launcher.variant().is_hosted()) launcher.run({.as_timed = true});
  const Action graph = graph_for(launcher, request.mode);
  record.timing = {.mode = request.mode,
                   .median_ns = glance_ns(launcher, request.mode, graph, request.cutoff_ns.value_or(INFINITY))};
}

void show_to_profiler(const Launcher& launcher) {
  {
    const Phase phase(Phase::warm_up);
    launcher.run({.as_timed = true});
    launcher.restore_in_outs();
    launcher.device().finish();
  }
  const Action call = launcher.bare_call();
  const Phase phase(Phase::measure);
  call();
  launcher.device().finish();
}

/// What a call on a larger problem leaves behind, as in scratch memory that only grows, must not reach a later one.
void call_on_a_larger_problem(const Workload& workload, const Launcher& own) {
  Device& device = own.device();
  Experiment larger = workload.experiment();
  larger.params = Resizer(larger.op, larger.dtype).enlarged(larger.params);
  larger.inputs.clear();
  larger.expect.clear();
  Workload earlier(std::move(larger), device);
  const VariantSpec* declared = earlier.op().find_variant(own.variant().name);
  if (declared == nullptr || !declared->space.first_with(own.variant().configuration)) return;
  VariantSpec variant = *declared;
  variant.configuration = own.variant().configuration;
  Launcher launcher(earlier.inputs_on(device, Guarding::guarded), variant, own.pass());
  const Phase phase(Phase::check);
  if (!launcher.accept()) launcher.run();
}

void time_failure(const Workload& workload, const Launcher& launcher, Mode mode, CaseRecord& record) {
  if (record.find_check("memory")->failed()) return;  // More calls could do more damage
  try {
    const TimingOptions& options = workload.experiment().settings.timing;
    record.failed_timing =
        std::make_shared<TimingRecord>(time_case(workload, launcher, mode, graph_for(launcher, mode), options));
  } catch (const Skipped&) {  // The failure is the verdict
  }
}

void check_and_time(Workload& workload, const Launcher& launcher, const Request& request, CaseRecord& record) {
  const Experiment& experiment = workload.experiment();
  Oracle& oracle = workload.oracle();
  oracle.judge_by(experiment.arithmetic_of(launcher.variant()));
  const std::int64_t rows = workload.op().rows.value_or(1);
  const std::optional<std::int64_t> sampled = oracle.sample().row_count();
  record.coverage = {.rows_checked = sampled.value_or(rows), .rows = rows, .reference_rows = sampled};
  oracle.truth();
  if (workload.op().after_larger) call_on_a_larger_problem(workload, launcher);
  const Action dump_if_asked = [&] {
    if (!request.dump_folder.empty()) record.dump = dump_case(request.dump_folder, request.id, oracle, launcher);
  };
  std::optional<Phase> checking(Phase::check);
  const FirstRun first = run_checks(oracle, launcher, dump_if_asked, record);
  if (record.find_check("every_row") != nullptr) record.coverage->rows_checked = rows;
  if (record.passed() && oracle.arithmetic().is_declared() && !experiment.from_edge_sweep) {
    if (const auto reason = blind_spot(oracle, request.pass))
      record.end(CaseStatus::cant_judge, "can't judge: " + *reason);
  }
  checking.reset();
  const TimingOptions& options = experiment.settings.timing;
  if (record.failed() && options.enabled && options.failures) time_failure(workload, launcher, request.mode, record);
  if (record.failed() || (!options.enabled && is_size_edge(experiment, workload.op()))) return;

  if (options.enabled && launcher.variant().is_hosted()) launcher.run({.as_timed = true});
  const Action graph = options.enabled ? graph_for(launcher, request.mode) : Action();
  const std::optional<TimingRecord> timing =
      options.enabled ? std::optional(time_case(workload, launcher, request.mode, graph, options)) : std::nullopt;
  checking.emplace(Phase::check);
  record.add_check(check_after_timing(oracle, launcher, first, graph));
  if (record.passed()) record.add_check(check_other_addresses(oracle, launcher, first));
  if (record.passed()) record.timing = timing;
  if (record.failed() && timing && options.failures) record.failed_timing = std::make_shared<TimingRecord>(*timing);
}

void end_early(const EarlyVerdict& verdict, CaseRecord& record) {
  switch (verdict.kind) {
    case EarlyVerdict::Kind::skipped:
      return record.end(CaseStatus::skipped, verdict.what());
    case EarlyVerdict::Kind::cant_judge:
      return record.end(CaseStatus::cant_judge, std::string("can't judge: ") + verdict.what());
    case EarlyVerdict::Kind::wrong_outputs:
      return record.add_check({.name = "outputs", .status = CheckResult::Status::fail, .detail = verdict.what()});
  }
}

Blame blame_for(Exit exit) {
  if (exit == Exit::wrong) return Blame::variant;
  return exit == Exit::machine ? Blame::machine : Blame::input;
}

}  // namespace

Device& Engine::choose_device(const Request& request) {
  if (experiment_ != request.experiment) {
    workload_.reset();  // First, so that two never hold memory at once
    oversize_.clear();
    op_ = request.experiment->declare();
    experiment_ = request.experiment;
  }
  const VariantSpec* variant = op_->find_variant(request.variant);
  if (variant == nullptr) throw Skipped{"the op has no such variant for these parameters"};
  if (variant->needs_gpu() && !device_.is_gpu()) throw Skipped{"needs a GPU"};
  return variant->on_gpu ? device_ : *cpu_;
}

void Engine::require_affordable(const Request& request, Device& device) {
  if (!experiment_->from_edge_sweep) return;
  if (!oversize_.contains(&device)) {
    std::optional<std::string> reason = oversized_edge(*experiment_, *op_, device);
    const double bytes = buffer_bytes(*op_, experiment_->widest_pass(), experiment_->widest_pass());
    if (!reason && bytes > static_cast<double>(device.free_bytes()))
      reason = "its tensors would need " + bytes_text(bytes);
    oversize_[&device] = reason;
  }
  if (const auto& reason = oversize_[&device]) throw Skipped{"skipped for size: " + *reason};
  // A sanitizer makes a call a hundred times slower.
  if (request.task == Task::exercise && is_size_edge(*experiment_, *op_))
    throw Skipped{"skipped for size: it would take a sanitizer too long"};
}

void Engine::run_into(const Request& request, CaseRecord& record) {
  std::optional<Phase> generating(Phase::generate);
  Device& device = choose_device(request);
  record.device = device.label();
  if (request.mode == Mode::graph && !device.is_gpu()) throw Skipped{"graphs need a GPU"};
  require_affordable(request, device);
  if (workload_ && keeps_truth_on_gpu(*op_) && workload_->oracle().site().is_gpu() != device.is_gpu())
    workload_.reset();
  if (!workload_) workload_ = std::make_unique<Workload>(*experiment_, device);
  VariantSpec variant = *workload_->op().find_variant(request.variant);
  const std::optional<Params> configuration = configuration_for(request, variant, device_, record);
  if (!configuration) throw Skipped{"the variant's constraints rule it out"};
  variant.configuration = *configuration;
  record.compute = experiment_->arithmetic_of(variant).compute;
  record.accumulate = experiment_->arithmetic_of(variant).accumulate;
  record.inapplicable = variant.inapplicable;

  const Guarding guarding = request.task == Task::exercise ? Guarding::bare : Guarding::guarded;
  const DeviceInputs& inputs = workload_->inputs_on(device, guarding);
  Launcher launcher(inputs, variant, request.pass);
  record.hashes = workload_->given_hashes();
  for (const TensorSpec* input : launcher.op().inputs(request.pass))
    record.hashes.try_emplace(input->name, hash_text(inputs.hash(input->index)));
  if (const auto objection = launcher.accept()) throw Skipped{*objection};
  record.workspace_bytes = launcher.workspace_bytes();
  generating.reset();

  switch (request.task) {
    case Task::check:
      return check_and_time(*workload_, launcher, request, record);
    case Task::time:
      record.timing = time_briefly(*workload_, launcher, request.mode);
      return;
    case Task::exercise:
      return exercise(launcher);
    case Task::call:
      return launcher.run();
    case Task::profile:
      return show_to_profiler(launcher);
    case Task::try_out:
      return try_out(launcher, record);
    case Task::screen:
      return screen(launcher, request, record);
  }
}

CaseRecord Engine::run(const Request& request) {
  const Range range(request.id);
  CaseRecord record = blank_record(request);
  record.device = device_.label();
  try {
    run_into(request, record);
    if (record.failed()) workload_->drop_device_inputs();
  } catch (const Skipped& skipped) {
    record.end(CaseStatus::skipped, skipped.reason);
  } catch (const EarlyVerdict& verdict) {
    end_early(verdict, record);
    workload_.reset();
  } catch (const Failure& failure) {
    record.end(CaseStatus::error, failure.what());
    record.blame = blame_for(failure.exit());
    // How much scratch memory a variant wants is known only once it is asked.
    const bool is_large = experiment_ == request.experiment && is_size_edge(*experiment_, *op_);
    if (is_large && record.blame == Blame::machine && std::string_view(failure.what()).starts_with("out of")) {
      record.end(CaseStatus::skipped, std::string("skipped for size: ") + failure.what());
      record.blame = Blame::variant;
      workload_.reset();
    }
  } catch (const std::exception& error) {
    record.end(CaseStatus::error, error.what());
  }
  return record;
}

}  // namespace assay
