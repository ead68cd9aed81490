#include "harness/tools/profiler.hpp"

#include "harness/config/settings.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/project.hpp"
#include "harness/support/text.hpp"
#include "harness/tools/locate.hpp"
#include "harness/tools/ncu.hpp"

namespace assay {

Profiler::Profiler(ProfilerOptions options, std::string device)
    : options_(std::move(options)), device_(std::move(device)), program_(require_tool(options_.tool)) {}

std::vector<std::string> Profiler::wrapper(const Case& planned, const Path& native, const Path& log) const {
  if (options_.tool == "ncu") return ncu_wrapper(profiled_range(planned.id), native, log, options_.arguments);
  // The process runs this case alone, so its whole timeline is the case's range.
  std::vector<std::string> command{program_, "profile", "--output", without_macros(native)};
  const auto is_trace = [](const std::string& word) {
    return word == "-t" || word.substr(0, word.find('=')) == "--trace";
  };
  if (std::ranges::none_of(options_.arguments, is_trace)) command.emplace_back("--trace=cuda,nvtx");
  std::ranges::copy(options_.arguments, std::back_inserter(command));
  return command;
}

void Profiler::profile(Experiment experiment, const Case& planned, CaseRecord& record) const {
  const TemporaryFolder scratch;
  const Path log = scratch.path() / "log";
  const Path native = scratch.path() / ("case." + options_.tool + "-rep");
  write_atomically(log, {});
  stretch_timeout(experiment.settings, ncu_slowdown);
  const CaseRecord run = at_place("under " + options_.tool, [&] {
    return Supervisor(device_, wrapper(planned, native, log)).run(request_for(experiment, planned, Task::profile));
  });
  if (const auto obstacle = ncu_obstacle(read_file(log))) throw machine_limit("{}", *obstacle);
  if (!run.passed()) {
    if (record.passed()) record.end_like(run);
    return;
  }
  if (!std::filesystem::exists(native) && options_.tool == "ncu") return;  // An empty case launches no kernel
  if (!std::filesystem::exists(native)) {
    throw machine_limit("nsys wrote no report. Its importer needs libdw and libelf: apt-get install libdw1 libelf1");
  }

  const Path kept = options_.folder / (file_name_for(planned.id) + native.extension().string());
  write_atomically(kept, {MappedFile(native).bytes()});
  record.profile = {.tool = options_.tool, .file = published_path(options_.report.parent_path(), kept)};
  if (options_.tool == "ncu") record.profile->kernels = kernel_counters(ncu_table(native));
}

void Profiler::run(const Plan& plan, const TakeRecord& take) const {
  for (std::size_t position = 0; position < plan.cases.size(); ++position) {
    const Case& planned = plan.cases[position];
    const Experiment& experiment = plan.experiments[planned.experiment];
    CaseRecord record = Supervisor(device_).run(request_for(experiment, planned));
    if (record.ran_on_gpu() && !record.crashed()) profile(experiment, planned, record);
    take(position, std::move(record));
  }
}

}  // namespace assay
