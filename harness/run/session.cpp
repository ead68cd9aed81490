#include "harness/run/session.hpp"

#include <utility>

#include "harness/catalog/catalog.hpp"
#include "harness/config/config.hpp"
#include "harness/report/build_info.hpp"
#include "harness/report/entry.hpp"
#include "harness/run/resume.hpp"
#include "harness/run/shrink.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

Json software_json() {
  const BuildInfo build = build_info();
  Json json{{"assay", build.version},
            {"revision", build.revision},
            {"dirty", build.dirty},
            {"compiler", build.compiler},
            {"flags", build.flags}};
  if (*build.cuda_compiler != 0)
    json.update({{"cuda_compiler", build.cuda_compiler}, {"cuda_flags", build.cuda_flags}});
  for (const Path& plugin : loaded_plugins()) {
    json["plugins"].push_back(
        {{"file", plugin.filename().string()}, {"hash", hash_text(stream_key(0, MappedFile(plugin).bytes()))}});
  }
  return json;
}

}  // namespace

Session::Session(std::vector<Experiment> experiments, SessionOptions options) : options_(std::move(options)) {
  require_no_overwrite(experiments, options_.report);
  // Which variants run depends on the device. If it can't be opened, a fault in the input is still the first to report.
  std::exception_ptr no_device;
  try {
    device_ = crew_.emplace(options_.devices, options_.dump).first().device();
  } catch (const Failure&) {
    no_device = std::current_exception();
  }
  const bool has_gpu = !crew_ || crew_->first().has_gpu();
  plan_ = make_plan(std::move(experiments), has_gpu);
  if (options_.wanted) keep_cases(plan_, options_.wanted);
  if (plan_.cases.empty()) {
    throw bad_input("{}{}", options_.nothing_wanted, has_gpu ? "" : " (without a GPU, only the cpu variants run)");
  }
  if (const auto shard = options_.shard) {
    shard_ = {{"index", shard->index}, {"count", shard->count}, {"suite", hash_text(hash_of_ids(plan_))}};
    keep_shard(plan_, *shard);
  }
  given_hashes_ = validate_data(plan_);
  if (no_device) std::rethrow_exception(no_device);

  require_memory(plan_, has_gpu ? std::optional(device_.at("free_bytes").get<std::size_t>()) : std::nullopt);
  environment_ = {{"device", device_.at("description")}, {"software", software_json()}, {"ceilings", Json::object()}};
  if (options_.resume && std::filesystem::exists(options_.report)) {
    EarlierRun earlier = read_earlier_run(options_.report, plan_, environment_, given_hashes_);
    environment_ = std::move(earlier.environment);
    earlier_entries_ = std::move(earlier.entries);
  }
}

Exit Session::run() {
  const bool timed = std::ranges::any_of(
      plan_.experiments, [](const Experiment& experiment) { return experiment.settings.timing.enabled; });
  if (timed && device_.contains("crowding"))
    fmt::print(stderr, "assay: warning: {}\n", device_["crowding"].get<std::string>());
  if (timed && !environment_.contains("timer")) environment_.update(crew_->first().calibrate());
  return report_on([this] {
    crew_->work([this](Supervisor& supervisor) { take_cases(supervisor); },
                [this] {
                  writer_->save_if_due();
                  progress_.draw();
                });
  });
}

Exit Session::run_with(const std::function<void(const RecordOutcome&)>& run_cases) {
  crew_.reset();  // It holds the GPU's lock
  return report_on([&] {
    run_cases([this](std::size_t position, Json outcome) {
      record(position, std::move(outcome));
      show_finished();
    });
  });
}

Exit Session::report_on(const std::function<void()>& run_cases) {
  catch_interruptions();
  writer_.emplace(options_.report, environment_, config_json(Json::array(), report_folder()), plan_.cases.size(),
                  shard_);
  for (const Experiment& experiment : plan_.experiments)
    writer_->add_experiment(experiment_json(experiment, report_folder()));
  for (auto& [position, entry] : std::exchange(earlier_entries_, {})) record(position, std::move(entry));
  writer_->save();
  table_.begin(environment_, device_.value("no_gpu", ""), options_.report);
  progress_.begin(plan_.cases.size() * options_.repeat);
  try {
    run_cases();
  } catch (...) {
    progress_.clear();
    writer_->save();
    if (!options_.report.empty())
      fmt::print(stderr, "assay: {} is incomplete; --resume finishes it\n", printable(options_.report.string()));
    throw;
  }
  progress_.clear();
  writer_->save();
  return table_.end();
}

/// An experiment's cases share a reference, so they go to one worker, and their further processes to the same device.
void Session::take_cases(Supervisor& supervisor) {
  std::vector<std::size_t> own;
  while (taken_ < plan_.cases.size()) {
    const std::size_t first = taken_;
    while (taken_ < plan_.cases.size() && plan_.cases[taken_].experiment == plan_.cases[first].experiment) ++taken_;
    for (std::size_t position = first, end = taken_; position < end; ++position) {
      if (!writer_->holds(position)) record(position, run_case(supervisor, plan_.cases[position]));
      own.push_back(position);
      progress_.advance();
      show_finished();
    }
  }
  const auto finished = [this](std::size_t position) { return writer_->is_finished(position); };
  for (std::erase_if(own, finished); !own.empty(); std::erase_if(own, finished)) {
    supervisor.renew();
    for (const std::size_t position : own) time_again(supervisor, position);
  }
}

Json Session::run_case(Supervisor& supervisor, const Case& planned) {
  constexpr int most_shrunk = 2;
  const Experiment& experiment = plan_.experiments[planned.experiment];
  progress_.now_running(planned.id);
  Json outcome = supervisor.run(experiment, planned);
  const std::string status = outcome.at("status");
  const bool wrong = status == "fail" || (status == "error" && !outcome.contains("blame"));
  // One bug fails many edge cases, and a couple of small examples tell as much as all of them would.
  if (wrong && experiment.from_edge_sweep &&
      shrunk_per_variant_[experiment.op + ":" + planned.variant]++ < most_shrunk) {
    outcome["shrunk_config"] = shrink(supervisor, experiment, planned, status, report_folder());
  }
  return outcome;
}

void Session::time_again(Supervisor& supervisor, std::size_t position) {
  const Case& planned = plan_.cases[position];
  progress_.now_running(planned.id);
  Json entry = writer_->entry(position);
  add_repeat(entry, supervisor.run(plan_.experiments[planned.experiment], planned, Task::time));
  record(position, std::move(entry));
  progress_.advance();
  show_finished();
}

void Session::record(std::size_t position, Json outcome) {
  const Case& planned = plan_.cases[position];
  const Experiment& experiment = plan_.experiments[planned.experiment];
  outcome.update({{"id", planned.id},
                  {"op", experiment.op},
                  {"dtype", name_of(experiment.dtype)},
                  {"params", params_json(experiment.params)},
                  {"variant", planned.variant},
                  {"pass", name_of(planned.pass)},
                  {"experiment", planned.experiment}});
  if (!experiment.name.empty()) outcome["name"] = experiment.name;
  if (experiment.settings.threshold) outcome["threshold"] = *experiment.settings.threshold;
  if (options_.shard) outcome["position"] = planned.position_in_suite;
  for (const auto& [name, hash] : given_hashes_[planned.experiment]) outcome["hashes"].emplace(name, hash);
  const bool timed = outcome.contains("timing");
  if (timed) add_rates(outcome, environment_);
  const bool wants_more = timed && outcome["timing"].at("process_medians_ns").size() < options_.repeat &&
                          (!options_.repeated || options_.repeated(planned));
  writer_->add_case(position, outcome, !wants_more);
}

/// Rows keep the config's order, whichever device finishes first.
void Session::show_finished() {
  writer_->save_if_due();
  for (; shown_ < plan_.cases.size() && writer_->is_finished(shown_); ++shown_) {
    const Case& planned = plan_.cases[shown_];
    progress_.clear();
    if (shown_ == 0 || plan_.cases[shown_ - 1].experiment != planned.experiment) {
      const Experiment& experiment = plan_.experiments[planned.experiment];
      Table::heading(fmt::format("{}{}{} {} {}", experiment.name, experiment.name.empty() ? "" : ": ", experiment.op,
                                 name_of(experiment.dtype), join(telling_params(*experiment.declare()), " ")));
    }
    table_.row(writer_->entry(shown_), planned.mode == Mode::cold ? "" : name_of(planned.mode));
  }
}

}  // namespace assay
