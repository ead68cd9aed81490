#include "harness/gate/side.hpp"

#include <unistd.h>

#include "harness/report/report_reader.hpp"
#include "harness/support/child_process.hpp"
#include "harness/support/output_file.hpp"

namespace assay {
namespace {

/// Failed or skipped cases are in the report. An exit code that they don't explain means that the report is stale.
bool explains(const Report& report, Exit exit) { return exit == Exit::ok || exit == report.exit_of_cases(); }

}  // namespace

GateSide::GateSide(std::string name, Path report, const Program& program, const std::vector<Path>& plugins,
                   std::vector<std::string> environment)
    : name_(std::move(name)),
      report_(std::move(report)),
      program_(program),
      environment_(std::move(environment)),
      program_file_(pin_file(program.file)) {
  const Path folder = is_stream(report_) ? Path() : report_.parent_path();
  draft_ = folder / fmt::format(".assay-{}-{}.json", name_, getpid());
  std::filesystem::remove(draft_);
  std::ranges::transform(plugins, std::back_inserter(plugins_), pin_file);
}

GateSide::~GateSide() { unlink(draft_.c_str()); }

Report GateSide::extend(const std::vector<std::string>& arguments) const {
  // A report names its plugins by their paths, so a side can't go on from pinned copies as a worker does.
  const auto in_place = [&](const FileVersion& file) {
    if (!file.is_in_place()) throw bad_input("{} was rebuilt during the gate; run the gate again", file.path);
    return file.path;
  };
  std::vector<std::string> command = program_.command_at(in_place(program_file_));
  command.insert(command.end(), {"run", "--as-baseline", "--resume", "--out", std::filesystem::absolute(draft_)});
  for (const FileVersion& plugin : plugins_) command.insert(command.end(), {"--plugin", in_place(plugin)});
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Finished finished = run_program(command, environment_);

  const auto exit = static_cast<Exit>(finished.exit_code.value_or(-1));
  if (std::filesystem::exists(draft_)) {
    Report report = read_report(draft_);
    report.file = report_;
    if (report.complete && explains(report, exit)) return report;
  }
  throw Failure(exit == Exit::machine ? Exit::machine : Exit::bad_input,
                fmt::format("the {} ({}) {} without a report to compare", name_, program_file_.path, finished.ending));
}

void GateSide::publish() const { write_atomically(report_, {MappedFile(draft_).bytes()}); }

}  // namespace assay
