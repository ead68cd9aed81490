#pragma once

#include <string>

namespace assay::kernels {

/// What every library call returns. It holds static strings only, so making one never allocates.
class [[nodiscard]] Status {
 public:
  enum class Code { ok, invalid_argument, out_of_memory, cuda_error, system_error, unavailable };

  constexpr Status() = default;
  constexpr Status(Code code, const char* call, const char* cause) : code_(code), call_(call), cause_(cause) {}

  [[nodiscard]] constexpr bool ok() const { return code_ == Code::ok; }
  [[nodiscard]] constexpr Code code() const { return code_; }
  [[nodiscard]] constexpr const char* call() const { return call_; }
  [[nodiscard]] constexpr const char* cause() const { return cause_; }
  [[nodiscard]] std::string message() const { return ok() ? "ok" : std::string(call_) + ": " + cause_; }

 private:
  Code code_ = Code::ok;
  const char* call_ = "";
  const char* cause_ = "";
};

}  // namespace assay::kernels
