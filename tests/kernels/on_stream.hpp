#pragma once

#include "assay/kernels/tensor_pack.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {

inline void must(const kernels::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// For calling the library directly, as its users do.
class OnStream : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_GPU();
    must(context.create(0));
    must(context.activate());
  }

  kernels::Workspace scratch(std::size_t bytes) {
    must(buffers_.emplace_back().allocate(0, bytes));
    return buffers_.back().as_workspace();
  }

  template <class T>
  T* upload(const std::vector<T>& values) {
    void* memory = scratch(values.size() * sizeof(T)).data;
    must(kernels::copy_async(memory, values.data(), values.size() * sizeof(T), context.stream()));
    return static_cast<T*>(memory);
  }

  template <class T>
  std::vector<T> download(const T* memory, std::size_t count) {
    std::vector<T> values(count);
    must(kernels::copy_async(values.data(), memory, count * sizeof(T), context.stream()));
    must(context.synchronize());
    return values;
  }

  kernels::Context context;

 private:
  std::vector<kernels::DeviceBuffer> buffers_;
};

}  // namespace assay::test
