#pragma once

#include <memory>

#include "harness/core/declaration.hpp"

namespace assay {

/// A size parameter, or one axis of a shape parameter.
struct SizeAxis {
  std::string param;
  std::size_t index = 0;

  [[nodiscard]] std::int64_t length_in(const Declaration& op) const;
  bool operator==(const SizeAxis&) const = default;
};

/// The longest first.
std::vector<SizeAxis> size_axes(const Declaration& op);

/// Changes an op's sizes without knowing its rules, by asking it which it accepts. A parameter that is never set keeps
/// the op's default, which may follow from the others.
class Resizer {
 public:
  Resizer(std::string op, DType dtype) : op_(std::move(op)), dtype_(dtype) {}

  /// Null if the op refuses them.
  [[nodiscard]] std::unique_ptr<const Declaration> declared(const Params& params) const;

  /// With the first of `lengths` that the op accepts.
  [[nodiscard]] std::optional<Params> with(const Params& params, const SizeAxis& axis, const Shape& lengths) const;

  /// With the axes other than `kept` shortened until no tensor has more than `max_elements`.
  [[nodiscard]] std::optional<Params> fitted(std::optional<Params> params, std::int64_t max_elements,
                                             const SizeAxis& kept = {}) const;

  /// With one of `lengths`, and the other axes fitted around it.
  [[nodiscard]] std::optional<Params> thin_along(const Params& params, const SizeAxis& axis, const Shape& lengths,
                                                 std::int64_t max_elements) const;

  /// With every axis about twice as long, where the op allows it.
  [[nodiscard]] Params enlarged(Params params) const;

 private:
  std::string op_;
  DType dtype_;
};

}  // namespace assay
