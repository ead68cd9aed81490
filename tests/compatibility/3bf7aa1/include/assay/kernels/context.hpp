#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "assay/kernels/status.hpp"
#include "assay/kernels/types.hpp"

struct cublasContext;

namespace assay::kernels {

/// A device, a stream on it that doesn't wait for the default stream, and a cuBLAS handle bound to that stream.
/// The library keeps no current context: calls take one, or its stream. One thread uses a context at a time.
class Context {
 public:
  /// Leaves the thread's current device as it was.
  Status create(int device);

  /// The same around a stream of that device that the caller owns, and keeps for as long as the context.
  void borrow(int device, Stream stream);

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] Stream stream() const { return stream_.get(); }

  /// Made on first use, so that a program that never asks doesn't load cuBLAS.
  Status blas(cublasContext*& handle);

  /// Makes the device current on this thread, which launching kernels on the stream needs.
  Status activate() const;
  Status synchronize() const;

 private:
  int device_ = -1;
  std::unique_ptr<CUstream_st, void (*)(Stream)> stream_{nullptr, nullptr};
  std::unique_ptr<cublasContext, void (*)(cublasContext*)> blas_{nullptr, nullptr};
};

class ContextPool {
 public:
  Status create(const std::vector<int>& devices, int contexts_per_device);

  /// Round-robin, visiting every device before any one's second context. Thread-safe; null while the pool is empty.
  [[nodiscard]] Context* next();
  [[nodiscard]] std::size_t size() const { return contexts_.size(); }

  Status synchronize() const;

 private:
  std::vector<Context> contexts_;
  std::atomic<std::size_t> turn_{0};
};

}  // namespace assay::kernels
