#pragma once

#include "tests/support/sandbox.hpp"

namespace assay::test {

/// For tests that need builds of plugins/scripted.cpp.
class Scripted : public Sandbox {
 protected:
  void SetUp() override {
    write("timed.json",
          R"({"timing": {"mode": "hot", "max_samples": 5}, "experiments": [{"op": "twice", "variants": "mine"}]})");
    write("untimed.json", R"({"timing": {"enabled": false}, "experiments": [{"op": "twice", "variants": "mine"}]})");
  }

  /// Gives `name` back.
  std::string build(const std::string& name, const std::string& script = "") const {  // NOLINT(modernize-use-nodiscard)
    std::string bytes = read_file(installed("lib/libscripted.so"));
    write(name, bytes.replace(bytes.find("SCRIPT:") + 7, script.size(), script));
    return name;
  }

  [[nodiscard]] Outcome run_with(const std::string& script, const std::string& config, Words more = {}) const {
    more.insert(more.begin(), {"run", config, "--device", "cpu", "--plugin", build("plugin.so", script)});
    return assay(more);
  }

  /// The wide threshold keeps a busy machine from deciding the outcome.
  [[nodiscard]] Outcome gate_with(const std::string& before, const std::string& after,
                                  const std::string& config = "timed.json") const {
    return assay({"gate", config, "--device", "cpu", "--threshold", "0.9", "--plugin", build("after.so", after),
                  "--baseline", build("before.so", before)});
  }

  /// The worker that has reached a script's `wait`.
  [[nodiscard]] pid_t waiting_worker() const {
    EXPECT_TRUE(eventually([this] { return std::filesystem::exists(path("waiting")) && !read("waiting").empty(); }));
    return std::stoi(read("waiting"));
  }
};

}  // namespace assay::test
