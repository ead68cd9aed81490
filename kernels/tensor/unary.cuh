#pragma once

#include "assay/kernels/elementwise.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/tensor/transform.cuh"

namespace assay::kernels {

inline const char* objection_to(const UnaryArgs& args) {
  if (!addressable({args.count})) return "count is negative or too large";
  if (args.count > 0 && args.x == nullptr) return "x is null";
  return args.count > 0 && args.y == nullptr ? "y is null" : nullptr;
}

/// Calls `body(launcher, T())` with the C++ type of `type`.
template <class Body>
Status launch_typed(const char* call, FloatType type, Stream stream, Body body) {
  Launcher launcher(call, stream);
  with_float_type(type, [&](auto zero) { body(launcher, zero); });
  return launcher.status();
}

/// y = function(x)
template <class Function>
Status unary(const char* call, const UnaryArgs& args, Stream stream, Function function) {
  if (const char* cause = objection_to(args)) return {Status::Code::invalid_argument, call, cause};
  return launch_typed(call, args.type, stream, [&](Launcher& launcher, auto zero) {
    using T = decltype(zero);
    transform<T>(launcher, args.y, args.count, function, Plain<T>(args.x));
  });
}

}  // namespace assay::kernels
