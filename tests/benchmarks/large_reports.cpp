// The time and memory that the program needs for reports of many cases, made by renaming a stored one's.

#include <benchmark/benchmark.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fcntl.h>

#include "harness/report/report_reader.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/support/program.hpp"

namespace assay {
namespace {

constexpr std::size_t case_count = 100'000, shard_count = 10, samples = 100;

Path prefix() { return own_program().prefix; }

void write_shard(const Path& file, std::size_t index) {
  Report report = read_report(prefix() / "share/assay/v1/report.json");
  CaseRecord model = report.cases.at(0);
  for (std::vector<double>& all = model.timing.value().samples_ns; all.size() < samples;)
    all.push_back(model.timing.value().median_ns + 0.25 * static_cast<double>(all.size()));
  const StoredExperiment experiment = report.config.value().experiments.at(0);
  report.file = file;
  report.shard = ShardInfo{.index = index + 1, .count = shard_count, .suite = "large"};
  report.cases.clear();
  report.config.value().experiments.assign(case_count / shard_count, experiment);
  for (std::size_t position = index; position < case_count; position += shard_count) {
    CaseRecord& record = report.cases.emplace_back(model);
    record.name = "case" + std::to_string(position);
    record.id = record.name + ":" + model.id;
    record.position = position;
    record.experiment = report.cases.size() - 1;
  }
  write_report(std::move(report));
}

/// The same cases at each of many commits, with times that differ a little.
void write_history(const Path& folder) {
  constexpr int commits = 1000;
  constexpr int cases = 200;
  Report report = read_report(prefix() / "share/assay/gate/pool.json");
  const std::vector<CaseRecord> models = report.cases;
  Random random(1);
  for (int commit = 0; commit < commits; ++commit) {
    report.file = folder / fmt::format("{}.json", commit);
    report.subject = {std::to_string(commit), fmt::format("{}-01-01", 2000 + commit)};
    report.cases.clear();
    for (int i = 0; i < cases; ++i) {
      CaseRecord& record = report.cases.emplace_back(models[i % models.size()]);
      record.id = fmt::format("case{}:{}", i, record.id);
      TimingRecord& timing = record.timing.value();
      timing.median_ns = timing.process_medians_ns[random.integer(0, std::ssize(timing.process_medians_ns) - 1)];
      timing.process_medians_ns = {timing.median_ns};
      timing.samples_ns.assign(samples, timing.median_ns);
    }
    write_report(report);
  }
}

void measure_program(benchmark::State& state, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), prefix() / "bin/assay");
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t silence;
  posix_spawn_file_actions_init(&silence);
  posix_spawn_file_actions_addopen(&silence, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  for ([[maybe_unused]] auto round : state) {
    pid_t pid = 0;
    int status = -1;
    rusage usage{};
    if (posix_spawn(&pid, words[0], &silence, nullptr, words.data(), environ) == 0) wait4(pid, &status, 0, &usage);
    if (status != 0) state.SkipWithError("the program failed");
    state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
  }
  posix_spawn_file_actions_destroy(&silence);
}

}  // namespace
}  // namespace assay

int main(int count, char** arguments) try {
  benchmark::Initialize(&count, arguments);
  const assay::TemporaryFolder folder;
  const std::string merged = folder.path() / "merged.json";
  std::vector<std::string> merge{"merge", "--out", merged};
  for (std::size_t index = 0; index < assay::shard_count; ++index)
    assay::write_shard(merge.emplace_back(folder.path() / std::to_string(index)), index);
  const std::string history = folder.path() / "history";
  assay::write_history(history);
  for (const auto& command : {merge, {"compare", merged, merged, "--threshold", "0.9"}, {"history", history}}) {
    benchmark::RegisterBenchmark(command[0].c_str(), assay::measure_program, command)
        ->Iterations(1)
        ->UseRealTime()
        ->Unit(benchmark::kSecond);
  }
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
