#include "harness/run/session.hpp"

#include "harness/catalog/catalog.hpp"
#include "harness/config/config.hpp"
#include "harness/report/build_info.hpp"
#include "harness/report/rates.hpp"
#include "harness/report/report_reader.hpp"
#include "harness/run/interruption.hpp"
#include "harness/run/shrink.hpp"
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

void require_no_overwrite(const std::vector<Experiment>& experiments, const Path& report) {
  const auto require_other = [&](const Path& file) {
    if (same_file(file, report)) throw bad_input("the report would overwrite {}, which this run reads", file.string());
  };
  std::ranges::for_each(loaded_plugins(), require_other);
  for (const Experiment& experiment : experiments) {
    for (const auto& entry : experiment.inputs) require_other(entry.second.file);
    for (const auto& entry : experiment.expect) require_other(entry.second.file);
  }
}

Plan select_cases(std::vector<Experiment> experiments, bool has_gpu, const SessionOptions& options) {
  Plan plan = make_plan(std::move(experiments), has_gpu);
  if (options.wanted) keep_cases(plan, options.wanted);
  return plan;
}

}  // namespace

Session::Session(std::vector<Experiment> experiments, SessionOptions options) : options_(std::move(options)) {
  require_no_overwrite(experiments, options_.report);
  // Which variants run depends on the device. If it can't be opened, a fault in the input is still the first to report.
  std::exception_ptr no_device;
  try {
    supervisor_.emplace(options_.worker);
  } catch (const Failure&) {
    no_device = std::current_exception();
  }
  const bool has_gpu = !supervisor_ || supervisor_->has_gpu();
  plan_ = select_cases(std::move(experiments), has_gpu, options_);
  if (plan_.cases.empty())
    throw bad_input("{}{}", options_.nothing_wanted, has_gpu ? "" : " (without a GPU, only the cpu variants run)");
  given_hashes_ = validate_data(plan_);
  if (no_device) std::rethrow_exception(no_device);

  const Json& device = supervisor_->device();
  require_memory(plan_, has_gpu ? std::optional(device.at("free_bytes").get<std::size_t>()) : std::nullopt);
  environment_ = {{"device", device.at("description")}, {"software", software_json()}, {"ceilings", Json::object()}};
  if (options_.resume && std::filesystem::exists(options_.report)) adopt_earlier_report();
}

void Session::adopt_earlier_report() {
  const Report earlier(options_.report);
  const auto refusal = [&](const std::string& why) {
    return bad_input("can't resume {}: {}; run without --resume, or with another --out", options_.report.string(), why);
  };
  const Json& environment = earlier.root().at("environment").json();
  if (environment.at("device").at("name") != environment_["device"]["name"]) throw refusal("it is from another device");
  if (environment.value("software", Json()) != environment_["software"])
    throw refusal("it is from another build, or other plugins");
  environment_ = environment;

  std::unordered_map<std::string_view, std::size_t> positions;
  for (const Case& planned : plan_.cases) positions.emplace(planned.id, positions.size());
  for (const Node& entry : earlier.cases()) {
    const std::string id = entry.at("id").text();
    const auto found = positions.find(id);
    if (found == positions.end()) throw refusal(fmt::format("its case {} is not in this run", id));
    const std::size_t experiment = plan_.cases[found->second].experiment;
    if (earlier.experiment_of(entry).json() != experiment_json(plan_.experiments[experiment], report_folder())) {
      throw refusal(fmt::format("the settings of {} have changed", id));
    }
    if (const auto changed = changed_tensor(entry.json(), given_hashes_[experiment])) {
      throw refusal(fmt::format("the tensor {} of {} has changed", *changed, id));
    }
    earlier_entries_[found->second] = entry.json();
    earlier_entries_[found->second]["experiment"] = experiment;
  }
}

Exit Session::run() {
  const bool timed = std::ranges::any_of(
      plan_.experiments, [](const Experiment& experiment) { return experiment.settings.timing.enabled; });
  if (timed && !environment_.contains("timer")) environment_.update(supervisor_->calibrate());
  supervisor_->while_waiting([this] {
    if (writer_) writer_->save_if_due();
    progress_.draw();
  });
  return report_on([this] {
    for (std::size_t position = 0; position < plan_.cases.size(); ++position) run_case(position);
  });
}

Exit Session::run_with(const std::function<void(const Record&)>& run_cases) {
  supervisor_->stop();  // It holds the GPU's lock
  return report_on(
      [&] { run_cases([this](std::size_t position, Json outcome) { record(position, std::move(outcome)); }); });
}

Exit Session::report_on(const std::function<void()>& run_cases) {
  catch_interruptions();
  if (!options_.report.empty()) {
    writer_.emplace(options_.report, environment_, config_json(Json::array(), report_folder()), plan_.cases.size());
    for (const Experiment& experiment : plan_.experiments)
      writer_->add_experiment(experiment_json(experiment, report_folder()));
    for (const auto& [position, entry] : earlier_entries_) writer_->add_case(position, entry);
    writer_->save();
  }
  table_.begin(environment_, supervisor_->device().value("no_gpu", ""), options_.report);
  progress_.begin(plan_.cases.size());
  try {
    run_cases();
  } catch (...) {
    progress_.clear();
    if (writer_) writer_->save();
    if (writer_)
      fmt::print(stderr, "assay: {} is incomplete; --resume finishes it\n", printable(options_.report.string()));
    throw;
  }
  progress_.clear();
  if (writer_) writer_->save();
  return table_.end();
}

void Session::run_case(std::size_t position) {
  constexpr int most_shrunk = 2;
  if (const auto earlier = earlier_entries_.extract(position)) {
    show(position, earlier.mapped());
    return;
  }
  const Case& planned = plan_.cases[position];
  const Experiment& experiment = plan_.experiments[planned.experiment];
  progress_.now_running(planned.id);
  Json outcome = supervisor_->run(experiment, planned);
  const std::string status = outcome.at("status");
  const bool wrong = status == "fail" || (status == "error" && !outcome.contains("blame"));
  // One bug fails many edge cases, and a couple of small examples tell as much as all of them would.
  if (wrong && experiment.from_edge_sweep &&
      shrunk_per_variant_[experiment.op + ":" + planned.variant]++ < most_shrunk) {
    outcome["shrunk_config"] = shrink(*supervisor_, experiment, planned, status, report_folder());
  }
  record(position, std::move(outcome));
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
  for (const auto& [name, hash] : given_hashes_[planned.experiment]) outcome["hashes"].emplace(name, hash);
  if (outcome.contains("timing")) add_rates(outcome, environment_);
  if (writer_) writer_->add_case(position, outcome);
  if (writer_) writer_->save_if_due();
  show(position, outcome);
  last_entry_ = std::move(outcome);
}

void Session::show(std::size_t position, const Json& entry) {
  const Case& planned = plan_.cases[position];
  progress_.clear();
  if (position == 0 || plan_.cases[position - 1].experiment != planned.experiment) {
    const Experiment& experiment = plan_.experiments[planned.experiment];
    table_.heading(fmt::format("{}{}{} {} {}", experiment.name, experiment.name.empty() ? "" : ": ", experiment.op,
                               name_of(experiment.dtype), join(telling_params(*experiment.declare()), " ")));
  }
  table_.row(entry, planned.mode == Mode::cold ? "" : name_of(planned.mode));
  progress_.advance();
}

}  // namespace assay
