#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace assay {

enum class Exit { ok = 0, wrong = 1, bad_input = 2, machine = 3, regression = 4, noisy = 5, incomparable = 6 };

/// Noise comes last, so that a job that tolerates it still sees everything else.
constexpr Exit graver(Exit first, Exit second) {
  for (const Exit exit :
       {Exit::bad_input, Exit::wrong, Exit::machine, Exit::regression, Exit::incomparable, Exit::noisy}) {
    if (first == exit || second == exit) return exit;
  }
  return Exit::ok;
}

/// An error whose message is ready for the user, with the exit code that it calls for.
class Failure : public std::runtime_error {
 public:
  Failure(Exit exit, const std::string& message) : std::runtime_error(message), exit_(exit) {}
  [[nodiscard]] Exit exit() const { return exit_; }

 private:
  Exit exit_;
};

/// Memory ran out. Who asked for it decides whether that skips a case, refuses it or has it tried again.
class OutOfMemory : public Failure {
 public:
  explicit OutOfMemory(const std::string& message) : Failure(Exit::machine, message) {}
};

template <class... Arguments>
Failure bad_input(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Exit::bad_input, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

template <class... Arguments>
Failure machine_limit(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Exit::machine, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

template <class... Arguments>
Failure incomparable(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {Exit::incomparable, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

/// Runs `body`, and puts `place` before the message of any failure.
template <class Body>
auto at_place(const std::string& place, Body body) {
  try {
    return body();
  } catch (const Failure& failure) {
    throw Failure(failure.exit(), place + ": " + failure.what());
  }
}

}  // namespace assay
