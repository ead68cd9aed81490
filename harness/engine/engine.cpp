#include "harness/engine/engine.hpp"

#include "harness/checks/checks.hpp"
#include "harness/engine/configuration.hpp"
#include "harness/engine/dump.hpp"
#include "harness/engine/other_problems.hpp"
#include "harness/engine/timing.hpp"
#include "harness/launch/footprint.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/text.hpp"
#include "harness/sweep/edge_size.hpp"

namespace assay {
namespace {

struct Skipped {
  std::string reason;
};

/// Empty unless the mode times a graph.
Action graph_for(const GuardedCaller& caller, Mode mode) {
  if (mode != Mode::graph) return {};
  if (const auto& reasons = caller.variant().inapplicable; reasons.contains("capture"))
    throw Skipped{"can't be captured in a graph: " + reasons.at("capture")};
  const Device::Capture captured = caller.device().capture(caller.bare_call());
  if (!captured.replay) throw Skipped{"can't be captured in a graph: " + captured.obstacle};
  return captured.replay;
}

/// Takes every path through the variant for a sanitizer to watch, and reads what each wrote.
void exercise(const GuardedCaller& caller) {
  const Phase phase(Phase::check);
  caller.run();
  std::ignore = caller.hashes();
  if (caller.pass() == Pass::train && caller.variant().backward)
    caller.run({.route = RunOptions::Route::separate, .diagnostics = true});
  if (!caller.overwriters().empty()) caller.run({.in_place = true});
}

TimingOptions timing_options(const Request& request) {
  TimingOptions options = request.experiment->settings.timing;
  if (request.watches_for_stalls) options.watch_seconds = 4 * options.max_seconds;
  return options;
}

TimingRecord time_briefly(const Workload& workload, const GuardedCaller& caller, const Request& request) {
  const Mode mode = request.mode;
  TimingOptions options = timing_options(request);
  options.max_seconds /= 4;
  caller.run({.as_timed = true});
  return time_case(workload, caller, mode, graph_for(caller, mode), options);
}

/// A configuration that won't compile or launch leaves the device usable, so its failure needn't cost the process.
void try_out(const GuardedCaller& caller, CaseRecord& record) {
  const Phase phase(Phase::check);
  const auto fail = [&](const char* check, const std::string& detail) {
    record.add_check({.name = check, .status = CheckResult::Status::fail, .detail = detail});
  };
  try {
    caller.run();
  } catch (const EarlyVerdict&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::exception& error) {
    caller.device().finish();  // Throws again after an error that sticks
    fail("launch", error.what());
  }
  if (const auto damage = caller.damage()) fail("memory", *damage);
}

/// What it may do to its inputs isn't known yet.
void call_once(const GuardedCaller& caller, CaseRecord& record) {
  const Phase phase(Phase::check);
  caller.run();
  if (const auto breach = caller.breach())
    record.add_check(
        {.name = "memory", .status = CheckResult::Status::fail, .detail = "in its very first call, " + *breach});
}

void screen(const GuardedCaller& caller, const Request& request, CaseRecord& record) {
  try_out(caller, record);
  if (record.failed()) return;
  if (caller.variant().is_in_framework()) caller.run({.as_timed = true});
  const Action graph = graph_for(caller, request.mode);
  record.timing = {.mode = request.mode,
                   .median_ns = glance_ns(caller, request.mode, graph, request.cutoff_ns.value_or(INFINITY))};
}

void show_to_profiler(const GuardedCaller& caller, const Request& request) {
  {
    const Phase phase(Phase::warm_up);
    caller.run({.as_timed = true});
    caller.restore_state();
    caller.device().finish();
  }
  const Action call = caller.bare_call();
  const Sharing::Claim alone(caller.device().sharing(), Need::time);
  const Phase phase(Phase::measure);
  const Range range(profiled_range(request.id));
  call();
  caller.device().finish();
}

void time_failure(const Workload& workload, const GuardedCaller& caller, Mode mode, CaseRecord& record) {
  if (record.find_check("memory")->failed()) return;  // More calls could do more damage
  try {
    const TimingOptions& options = workload.experiment().settings.timing;
    record.failed_timing =
        std::make_shared<TimingRecord>(time_case(workload, caller, mode, graph_for(caller, mode), options));
  } catch (const Skipped&) {  // The failure is the verdict
  }
}

/// This comes last, since a kernel that keeps results or addresses would fail it for a reason that other checks name.
void weigh_pass(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first, CaseRecord& record) {
  CheckResult repeats = check_repeats(oracle, caller, first);
  for (CheckResult& half : record.checks) {
    for (auto& [name, error] : half.outputs) {
      if (!repeats.outputs.contains(name)) continue;
      error.resolution = repeats.outputs[name].resolution;
      error.repeating = repeats.outputs[name].repeating;
    }
  }
  repeats.outputs.clear();
  record.add_check(std::move(repeats));
  if (!record.passed() || !oracle.arithmetic().is_declared()) return;
  if (const auto reason = blind_spot(oracle, caller.pass(), record.resolutions())) record.end_unjudged(*reason);
}

void check_and_time(Workload& workload, const GuardedCaller& caller, const Request& request, CaseRecord& record) {
  const Experiment& experiment = workload.experiment();
  Oracle& oracle = workload.oracle();
  oracle.judge_by(experiment.arithmetic_of(caller.variant()));
  const std::int64_t rows = workload.op().rows.value_or(1);
  const std::optional<std::int64_t> sampled = oracle.sample().row_count();
  record.coverage = {.rows_checked = sampled.value_or(rows), .rows = rows, .reference_rows = sampled};
  oracle.truth();
  if (workload.op().after_larger) call_on_a_larger_problem(workload, caller);
  const Action dump_if_asked = [&] {
    if (!request.dump_folder.empty()) record.dump = dump_case(request.dump_folder, request.id, oracle, caller);
  };
  std::optional<Phase> checking(Phase::check);
  const FirstRun first = run_checks(oracle, caller, dump_if_asked, record);
  if (record.find_check("every_row") != nullptr) record.coverage->rows_checked = rows;
  if (record.passed() && caller.variant().batch_invariant && !is_brief_edge(experiment, workload.op())) {
    if (auto invariance = check_batch_invariance(workload, caller)) record.add_check(std::move(*invariance));
  }
  checking.reset();
  const TimingOptions options = timing_options(request);
  if (record.failed() && options.enabled && options.failures) time_failure(workload, caller, request.mode, record);
  if (record.failed() || (!options.enabled && is_brief_edge(experiment, workload.op()))) return;

  if (options.enabled && caller.variant().is_in_framework()) caller.run({.as_timed = true});
  const Action graph = options.enabled ? graph_for(caller, request.mode) : Action();
  const std::optional<TimingRecord> timing =
      options.enabled ? std::optional(time_case(workload, caller, request.mode, graph, options)) : std::nullopt;
  checking.emplace(Phase::check);
  record.add_check(check_after_timing(oracle, caller, first, graph));
  if (record.passed() && first.priming) record.add_check(check_priming_call(oracle, caller, *first.priming));
  if (record.passed()) record.add_check(check_other_addresses(oracle, caller, first));
  if (record.passed() && !experiment.from_edge_sweep) weigh_pass(oracle, caller, first, record);
  if (record.passed()) record.timing = timing;
  if (record.failed() && timing && options.failures) record.failed_timing = std::make_shared<TimingRecord>(*timing);
}

void end_early(const EarlyVerdict& verdict, CaseRecord& record) {
  switch (verdict.kind) {
    case EarlyVerdict::Kind::skipped:
      return record.end(CaseStatus::skipped, verdict.what());
    case EarlyVerdict::Kind::cant_judge:
      return record.end_unjudged(verdict.what());
    case EarlyVerdict::Kind::random_truth:
      return record.end_unjudged(verdict.what(), Cause::random_truth);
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
  // A call from Python weighs its own cases.
  if (!experiment_->from_edge_sweep || op_->is_temporary) return;
  if (!oversize_.contains(&device)) {
    std::optional<std::string> reason = oversized_edge(*experiment_, *op_, device);
    const double bytes = buffer_bytes(*op_, experiment_->widest_pass(), experiment_->widest_pass());
    if (!reason && !device.has_room_for(bytes)) reason = "its tensors would need " + bytes_text(bytes);
    oversize_[&device] = reason;
  }
  if (const auto& reason = oversize_[&device]) throw Skipped{"skipped for size: " + *reason};
  // A sanitizer makes a call a hundred times slower.
  if (request.task == Task::exercise && is_brief_edge(*experiment_, *op_))
    throw Skipped{"skipped for size: it would take a sanitizer too long"};
}

void Engine::run_into(const Request& request, CaseRecord& record) {
  std::optional<Phase> generating(Phase::generate);
  Device& device = choose_device(request);
  record.device = device.label();
  if (request.task == Task::declare) return;
  if (request.mode == Mode::graph && !device.is_gpu()) throw Skipped{"graphs need a GPU"};
  require_affordable(request, device);
  if (workload_ && keeps_truth_on_gpu(*op_) && workload_->oracle().executor().is_gpu() != device.is_gpu())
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
  GuardedCaller caller(inputs, variant, request.pass);
  record.hashes = workload_->given_hashes();
  for (const TensorSpec* input : caller.op().inputs(request.pass))
    record.hashes.try_emplace(input->name, hash_text(inputs.hash(input->index)));
  if (const auto objection = caller.accept()) throw Skipped{*objection};
  record.workspace_bytes = caller.workspace_bytes();
  generating.reset();

  switch (request.task) {
    case Task::check:
      return check_and_time(*workload_, caller, request, record);
    case Task::time:
      record.timing = time_briefly(*workload_, caller, request);
      return;
    case Task::exercise:
      return exercise(caller);
    case Task::call:
      return call_once(caller, record);
    case Task::profile:
      return show_to_profiler(caller, request);
    case Task::try_out:
      return try_out(caller, record);
    case Task::screen:
      return screen(caller, request, record);
    case Task::declare:
      return;
  }
}

void Engine::make_room_if_wanted() {
  if (!device_.sharing().is_memory_wanted()) return;
  workload_.reset();
  keeping_.reset();
  device_.sharing().make_room();
}

CaseRecord Engine::run(const Request& request) {
  make_room_if_wanted();
  if (!keeping_) keeping_.emplace(device_.sharing(), Need::keep);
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
  } catch (const OutOfMemory& shortage) {
    // How much scratch memory a variant wants is known only once it is asked.
    if (experiment_ == request.experiment && is_brief_edge(*experiment_, *op_)) {
      record.end(CaseStatus::skipped, std::string("skipped for size: ") + shortage.what(), Cause::out_of_memory);
      workload_.reset();
    } else {
      record.end(CaseStatus::error, shortage.what(), Cause::out_of_memory);
      record.blame = Blame::machine;
    }
  } catch (const Failure& failure) {
    record.end(CaseStatus::error, failure.what());
    record.blame = blame_for(failure.exit());
  } catch (const std::exception& error) {
    record.end(CaseStatus::error, error.what());
  }
  return record;
}

}  // namespace assay
