#pragma once

// Work on each element of a tensor where it lies. A task is a plain struct, written once for the host and the GPU.

#include "harness/core/types.hpp"
#include "harness/data/host_tensor.hpp"
#include "harness/support/parallel.hpp"

#ifdef __CUDACC__
#include "harness/device/gpu_codecs.cuh"
#endif

namespace assay {

class Device;

namespace gpu {
// gpu_loops.cuh defines these.
template <class Task>
void for_each(Device& device, std::int64_t count, const Task& task);
template <class Task>
typename Task::Total fold(Device& device, std::int64_t count, const Task& task);
}  // namespace gpu

/// A tensor's elements as doubles. On a GPU, its type can't be a packed one.
class Numbers {
 public:
  Numbers() = default;
  Numbers(const Tensor& tensor)  // NOLINT(google-explicit-constructor): a view, as a span is
      : data_(tensor.data()), type_(tensor.dtype()), convert_(&type_of(tensor.dtype()).convert) {}

  [[nodiscard]] ASSAY_HOST_DEVICE double operator[](std::int64_t i) const {
    if (type_ == DType::f64) return static_cast<const double*>(data_)[i];
#ifdef __CUDA_ARCH__
    return gpu::load(data_, type_, i);
#else
    return convert_->load(data_, i);
#endif
  }

  ASSAY_HOST_DEVICE void set(std::int64_t i, double value) const {
    if (type_ == DType::f64) return static_cast<void>(static_cast<double*>(data_)[i] = value);
#ifdef __CUDA_ARCH__
    gpu::store(data_, type_, i, value);
#else
    convert_->store(data_, i, value);
#endif
  }

  /// Elements of the same type in other memory.
  [[nodiscard]] ASSAY_HOST_DEVICE Numbers at(void* data) const {
    Numbers moved = *this;
    moved.data_ = data;
    return moved;
  }

 private:
  void* data_ = nullptr;
  DType type_ = DType::f64;
  const Conversions* convert_ = nullptr;
};

template <class Change>
struct ChangeEach {
  Numbers target, source;
  Change change;

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const { target.set(i, change(source[i], i)); }
};

struct Unchanged {
  ASSAY_HOST_DEVICE double operator()(double value, std::int64_t /*i*/) const { return value; }
};

/// The host or a GPU, as the place where some tensors lie and are worked on.
class Executor {
 public:
  Executor() = default;
  explicit Executor(Device& device);

  [[nodiscard]] bool is_gpu() const { return gpu_ != nullptr; }

  [[nodiscard]] OwnedTensor zeros(DType type, const Shape& shape) const;
  [[nodiscard]] OwnedTensor converted(const Tensor& tensor, DType type) const;
  // On the host, these two give the tensor itself.
  [[nodiscard]] OwnedTensor from_host(const OwnedTensor& tensor) const;
  [[nodiscard]] OwnedTensor to_host(const OwnedTensor& tensor) const;
  /// `source` may be in host memory.
  void copy(const Tensor& target, const void* source) const;
  void generate(const Tensor& floats, const Distribution& distribution, std::uint64_t key, std::int64_t first) const;
  void finish() const;

  /// `elements` is how many all the calls touch, if that isn't one each.
  template <class Task>
  void for_each(std::int64_t count, const Task& task, std::int64_t elements = 0) const {
    if constexpr (ASSAY_CUDA_MAJOR > 0) {
      if (is_gpu()) return gpu::for_each(*gpu_, count, task);
    }
    parallel_for(count, task, elements);
  }

  /// Calls `task(total, i)`, and merges the parts' totals in no set order.
  template <class Task>
  [[nodiscard]] typename Task::Total fold(std::int64_t count, const Task& task) const {
    if constexpr (ASSAY_CUDA_MAJOR > 0) {
      if (is_gpu()) return gpu::fold(*gpu_, count, task);
    }
    return parallel_fold<typename Task::Total>(count, task);
  }

  /// `change(value, index)` of each element.
  template <class Change>
  [[nodiscard]] OwnedTensor changed(const Tensor& tensor, const Change& change, DType type = DType::f64) const {
    OwnedTensor result = zeros(type, tensor.shape());
    for_each(result.size(), ChangeEach<Change>{result, tensor, change});
    return result;
  }

  template <class Change>
  void change_in_place(const Tensor& tensor, const Change& change) const {
    for_each(tensor.size(), ChangeEach<Change>{tensor, tensor, change});
  }

 private:
  Device* gpu_ = nullptr;
};

}  // namespace assay
