#pragma once

#include <cstddef>
#include <limits>
#include <string_view>

#include "assay/tensor.hpp"

struct CUstream_st;

namespace assay {

class TensorRef;

/// `train` is forward plus backward.
enum class Pass { forward, train };

std::string_view name_of(Pass pass);

/// As a `Call::magnitude`: the op promises nothing about this element, so any value is right.
inline constexpr double unspecified = -std::numeric_limits<double>::infinity();

struct Bytes {
  void* data = nullptr;
  std::size_t size = 0;
};

/// The tensors and resources of one call into an op's code.
///
/// A variant gets tensors on its device, in their storage types. A reference gets them in host memory with every
/// floating-point tensor as f64 and the outputs zeroed, and may get only some of the op's independent rows, so it takes
/// their number from the tensors. Gradients are absent in the `forward` pass.
class Call {
 public:
  struct State;
  explicit Call(const State& state) : state_(&state) {}

  const Tensor& operator[](const TensorRef& tensor) const;
  const Tensor& operator[](std::string_view name) const;

  /// The distance between neighbours along each axis, in elements. Only a variant that declares `layouts` gets any
  /// but the contiguous ones.
  [[nodiscard]] Shape strides(const TensorRef& tensor) const;
  [[nodiscard]] Shape strides(std::string_view name) const;

  /// For a reference: where to write the size of the terms behind each element of a `Scale::reference` output.
  /// Absent when the harness wants the values alone.
  [[nodiscard]] const Tensor& magnitude(const TensorRef& output) const;

  /// For an invariant: the error allowed in each element of an output. Infinite where any value is right.
  [[nodiscard]] const Tensor& bound(const TensorRef& output) const;

  /// Scratch memory, with arbitrary contents at the start of every call.
  [[nodiscard]] Bytes workspace() const;

  /// What `forward` leaves for `backward`.
  [[nodiscard]] Bytes saved() const;

  /// What `prepare` leaves for every later call.
  [[nodiscard]] Bytes prepared() const;

  /// The `cudaStream_t` that all of a GPU variant's work must be ordered on.
  [[nodiscard]] CUstream_st* stream() const;

  [[nodiscard]] Pass pass() const;

  /// The value of one of the variant's tuning parameters.
  [[nodiscard]] std::int64_t tuned(const std::string& name) const;

 private:
  friend const State& state_of(const Call& call) { return *call.state_; }
  const State* state_;
};

}  // namespace assay
