#include "harness/run/case_runner.hpp"

#include "harness/check/checks.hpp"
#include "harness/config/config.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/measure/timer.hpp"
#include "harness/run/dump.hpp"
#include "harness/run/worker.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

struct Skipped {
  std::string reason;
};

/// JSON has no infinities or NaN, so those go as strings.
Json number_json(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", std::isnan(value) ? NAN : value));
}

Json check_json(const CheckResult& check) {
  constexpr std::array statuses{"pass", "warn", "fail"};
  Json json{{"name", check.name}, {"status", statuses.at(static_cast<std::size_t>(check.status))}};
  if (!check.detail.empty()) json["detail"] = check.detail;
  if (check.share_of_bound) json["share_of_bound"] = number_json(*check.share_of_bound);
  if (check.max_abs_error) json["max_abs_error"] = number_json(*check.max_abs_error);
  if (check.near_ties > 0) json["near_ties"] = check.near_ties;
  if (check.worst) {
    json["worst"] = {{"element", check.worst->element},
                     {"got", number_json(check.worst->got)},
                     {"want", number_json(check.worst->want)},
                     {"bound", number_json(check.worst->bound)}};
  }
  return json;
}

Json timing_json(const Timing& timing, Mode mode, Work work) {
  const auto rounded = [](double nanoseconds) { return std::round(nanoseconds * 10) / 10; };
  std::vector<double> samples = timing.samples_ns;
  std::ranges::transform(samples, samples.begin(), rounded);
  return {{"mode", name_of(mode)},
          {"median_ns", rounded(timing.median.value)},
          {"process_medians_ns", Json::array({rounded(timing.median.value)})},
          {"interval_ns", {rounded(timing.median.low), rounded(timing.median.high)}},
          {"noise", timing.median.noise()},
          {"converged", timing.converged},
          {"samples_ns", samples},
          {"calls_per_sample", timing.calls_per_sample},
          {"warm_up_samples", timing.warm_up_samples},
          {"discarded_samples", timing.discarded_samples},
          {"held", timing.held},
          {"bytes", work.bytes},
          {"operations", work.operations},
          {"unit", work.unit == Work::Unit::binary ? "binary" : "f32"}};
}

/// Empty unless the mode times a graph.
Action graph_for(const Rig& rig, Mode mode) {
  if (mode != Mode::graph) return {};
  const Device::Capture captured = rig.device().capture(rig.launcher());
  if (!captured.replay) throw Skipped{"can't be captured in a graph: " + captured.obstacle};
  return captured.replay;
}

Json time_case(const Workload& workload, const Rig& rig, Mode mode, const Action& graph, const TimingOptions& options) {
  Device& device = rig.device();
  Subject subject{graph ? graph : rig.launcher()};
  if (std::ranges::any_of(rig.written(), &TensorSpec::is_read)) subject.reset = [&] { rig.restore_in_outs(); };
  std::optional<double> prepare_ns;
  if (rig.variant().prepare) prepare_ns = device.time([&] { rig.prepare(); }, false);
  const Timing timing = Timer(device).measure(subject, mode, options);
  Json json = timing_json(timing, mode, workload.least_work(rig.pass()));
  json.update(device.conditions());
  if (prepare_ns) json["prepare_ns"] = std::round(*prepare_ns);
  return json;
}

/// Takes every path through the variant for a sanitizer to watch, and reads what each wrote.
void exercise(const Rig& rig) {
  const Phase phase(Phase::check);
  rig.run();
  std::ignore = rig.hashes();
  if (rig.pass() == Pass::train && rig.variant().backward)
    rig.run({.route = RunOptions::Route::separate, .diagnostics = true});
  if (!rig.overwriters().empty()) rig.run({.in_place = true});
}

Json time_briefly(const Workload& workload, const Rig& rig, Mode mode) {
  TimingOptions options = workload.experiment().settings.timing;
  options.max_seconds /= 4;
  rig.run();
  return time_case(workload, rig, mode, graph_for(rig, mode), options);
}

void show_to_profiler(const Rig& rig) {
  {
    const Phase phase(Phase::warm_up);
    rig.run();
    rig.restore_in_outs();
    rig.device().finish();
  }
  const Action call = rig.launcher();
  const Phase phase(Phase::measure);
  call();
  rig.device().finish();
}

bool any_failed(const std::vector<CheckResult>& checks) { return std::ranges::any_of(checks, &CheckResult::failed); }

void check_and_time(Workload& workload, const Rig& rig, const Json& request, std::vector<CheckResult>& checks,
                    Json& outcome) {
  Oracle& oracle = workload.oracle();
  const std::int64_t rows = workload.op().rows.value_or(1);
  outcome["coverage"] = {{"rows_checked", oracle.sample().row_count().value_or(rows)}, {"rows", rows}};
  oracle.truth();
  const Action dump_if_asked = [&] {
    const std::string folder = request.at("dump");
    if (!folder.empty()) outcome["dump"] = dump_case(folder, request.at("id"), oracle, rig);
  };
  const FirstRun first = [&] {
    const Phase phase(Phase::check);
    return run_checks(oracle, rig, dump_if_asked, checks);
  }();
  if (any_failed(checks)) return;

  Json timing;
  const TimingOptions& options = workload.experiment().settings.timing;
  const Action graph = options.enabled ? graph_for(rig, request.at("mode")) : Action();
  if (options.enabled) timing = time_case(workload, rig, request.at("mode"), graph, options);
  const Phase phase(Phase::check);
  checks.push_back(check_after_timing(oracle, rig, first, graph));
  if (!timing.is_null() && !any_failed(checks)) outcome["timing"] = std::move(timing);
}

}  // namespace

void CaseRunner::run_into(const Json& request, std::vector<CheckResult>& checks, Json& outcome) {
  std::optional<Phase> generating(Phase::generate);
  if (!workload_ || experiment_ != request.at("experiment")) {
    workload_.reset();  // First, so that two never hold memory at once
    experiment_ = request.at("experiment");
    workload_ = std::make_unique<Workload>(read_resolved_experiment(Document("the request", &experiment_).root(), "."));
  }
  const VariantSpec& variant = *workload_->op().find_variant(request.at("variant").get<std::string>());
  if (variant.on_gpu && !device_.is_gpu()) throw Skipped{"needs a GPU"};
  Device& device = variant.on_gpu ? device_ : *cpu_;
  outcome["device"] = device.label();
  if (request.at("mode") == Mode::graph && !device.is_gpu()) throw Skipped{"graphs need a GPU"};

  const Task task = request.at("task");
  const Guarding guarding = task == Task::exercise ? Guarding::bare : Guarding::guarded;
  const DeviceInputs& inputs = workload_->inputs_on(device, guarding);
  Rig rig(inputs, variant, request.at("pass"));
  for (const TensorSpec* input : rig.op().inputs(rig.pass()))
    outcome["hashes"][input->name] = hash_text(inputs.hash(input->index));
  if (const auto objection = rig.accept()) throw Skipped{*objection};
  outcome["workspace_bytes"] = rig.workspace_bytes();
  generating.reset();

  switch (task) {
    case Task::check:
      return check_and_time(*workload_, rig, request, checks, outcome);
    case Task::time:
      outcome["timing"] = time_briefly(*workload_, rig, request.at("mode"));
      return;
    case Task::exercise:
      return exercise(rig);
    case Task::profile:
      return show_to_profiler(rig);
  }
}

Json CaseRunner::run(const Json& request) {
  const Range range(request.at("id"));
  std::vector<CheckResult> checks;
  Json outcome{{"status", "pass"}, {"checks", Json::array()}};
  try {
    run_into(request, checks, outcome);
    const auto failed = std::ranges::find_if(checks, &CheckResult::failed);
    if (failed != checks.end()) {
      outcome.update({{"status", "fail"}, {"reason", failed->name + ": " + failed->detail}});
      workload_->drop_device_inputs();
    }
  } catch (const Skipped& skipped) {
    outcome.update({{"status", "skipped"}, {"reason", skipped.reason}});
  } catch (const Failure& failure) {
    outcome.update({{"status", "error"}, {"reason", failure.what()}});
    if (failure.exit() != Exit::wrong) outcome["blame"] = failure.exit() == Exit::machine ? "machine" : "input";
  } catch (const std::exception& error) {
    outcome.update({{"status", "error"}, {"reason", error.what()}});
  }
  for (const CheckResult& check : checks) outcome["checks"].push_back(check_json(check));
  return outcome;
}

}  // namespace assay
