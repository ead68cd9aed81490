#include "harness/driver/subject.hpp"

#include <fmt/chrono.h>

#include <sstream>

#include "harness/support/child_process.hpp"

namespace assay {

std::optional<ReportSubject> subject_named(const std::string& commit) {
  // The name is an argument of the script, so the shell doesn't interpret it.
  constexpr const char* script =
      R"(exec git log -1 --no-show-signature --format='%H %cI' --end-of-options "$1^{commit}" -- 2>/dev/null)";
  const Finished git = run_program({"/bin/sh", "-c", script, "sh", commit.empty() ? "HEAD" : commit});
  ReportSubject found;
  std::istringstream(git.output) >> found.commit >> found.time;
  if (git.exit_code == 0 && found.seconds()) return ReportSubject{commit.empty() ? found.commit : commit, found.time};
  if (commit.empty()) return std::nullopt;
  const auto now = std::chrono::time_point_cast<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const std::int64_t milliseconds = now.time_since_epoch().count();
  return ReportSubject{commit,
                       fmt::format("{:%FT%T}.{:03}+00:00", fmt::gmtime(milliseconds / 1000), milliseconds % 1000)};
}

}  // namespace assay
