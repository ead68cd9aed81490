#pragma once

#include <gmock/gmock.h>

#include "harness/support/json.hpp"
#include "harness/support/json_text.hpp"
#include "harness/support/output_file.hpp"
#include "tests/support/process.hpp"

namespace assay::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Relative to the folder above the tests' own program, which is laid out alike in a build and in a bundle.
std::string installed(const Path& relative);

inline std::string program() { return installed("bin/assay"); }
inline std::string faults_plugin() { return installed("lib/libfaults.so"); }

inline bool has_family(const std::string& family) {
  return std::string_view(ASSAY_FAMILIES).find("," + family + ",") != std::string::npos;
}

/// Runs the program as a user would, in a folder that is removed afterwards.
class Sandbox : public testing::Test {
 protected:
  [[nodiscard]] Path path(const Path& name) const { return folder_.path() / name; }
  void write(const Path& name, std::string_view contents) const { write_atomically(path(name), {contents}); }
  [[nodiscard]] std::string read(const Path& name) const { return read_file(path(name)); }
  [[nodiscard]] Json report(const Path& name = "assay-report.json") const { return Json::parse(read(name)); }
  [[nodiscard]] Json only_case() const;

  [[nodiscard]] Outcome execute(const Words& command) const { return Process(command, folder_.path()).wait(); }
  [[nodiscard]] Outcome assay(Words arguments) const;

  /// Writes config.json, with the faults plugin and without timing, around a list of experiments without its brackets.
  void configure(const std::string& experiments) const;
  [[nodiscard]] Outcome run(const std::string& experiments, Words more = {"--device", "cpu"}) const;

 private:
  TemporaryFolder folder_;
};

/// The names of a case's checks that have this status.
Words checks_with(const Json& entry, const std::string& status);

/// One field of every case in a report.
Words each(const Json& report, const std::string& key);

inline void PrintTo(const Outcome& outcome, std::ostream* stream) {
  *stream << "exit code " << outcome.exit << "\n" << outcome.out << outcome.err;
}

MATCHER_P(Exits, code, "") { return arg.exit == code; }
MATCHER_P2(ExitsSaying, code, text, "") {
  return arg.exit == code && (arg.out + arg.err).find(text) != std::string::npos;
}

}  // namespace assay::test
