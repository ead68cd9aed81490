// y = 2x on the CPU. A test makes as many builds of it as it needs by writing a script into a copy of the file.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <thread>

#include "assay/assay.hpp"

namespace scripted {
namespace {

using assay::Call;

// NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array has no volatile access
const volatile char script[128] = "SCRIPT:";

/// The script is a list of `key=value` and plain `key`s.
std::optional<std::string> setting(const std::string& key) {
  std::string text;
  for (const volatile char* letter = script + 7; *letter != 0; ++letter) text.push_back(*letter);
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (word == key) return "";
    if (word.starts_with(key + "=")) return word.substr(key.size() + 1);
  }
  return std::nullopt;
}

double number(const std::string& key, double fallback) {
  return std::stod(setting(key).value_or(std::to_string(fallback)));
}

[[maybe_unused]] const bool loaded = [] {
  if (setting("exit_on_load")) std::exit(0);
  if (setting("quick_exit_on_load")) _exit(0);
  if (setting("print")) std::puts("hello");
  return true;
}();

void misbehave() {
  if (setting("fork")) {
    const pid_t child = fork();
    if (child == 0) {
      for (;;) pause();
    }
    std::ofstream("child") << child;
  }
  if (setting("crash")) std::raise(SIGSEGV);
  if (setting("wait")) {
    std::ofstream("waiting") << getpid();
    while (access("go", F_OK) != 0) usleep(1000);
  }
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(number("ms", 0)));
}

const std::string op_name = setting("op").value_or("twice");

ASSAY_OP(op_name.c_str(), [](assay::OpBuilder& op) {
  if (setting("exit_on_declare")) std::exit(0);
  op.dtypes({assay::DType::f32});
  const assay::Dims shape = op.shape("shape", {8, 16});
  op.integer("tile", static_cast<std::int64_t>(number("tile", 64)));
  const auto x = op.input("x", shape);
  const auto y = op.output("y", shape).terms(static_cast<std::int64_t>(number("terms", 1)));
  op.reference([=](const Call& call) {
    for (std::int64_t i = 0; i < call[x].size(); ++i) call[y].set(i, 2 * call[x].at(i));
  });
  op.variant(setting("variant").value_or("mine"))
      .on_cpu()
      .supports([](const Call& /*call*/) { return setting("skip"); })
      .forward([=, factor = 2 + number("error_ppm", 0) * 2e-6](const Call& call) {
        for (std::int64_t i = 0; i < call[x].size(); ++i) call[y].set(i, factor * call[x].at(i));
        misbehave();
      });
});

}  // namespace
}  // namespace scripted
