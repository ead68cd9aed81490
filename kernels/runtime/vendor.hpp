#pragma once

// NVIDIA's maths libraries are loaded on first use: they are large, and a program must be able to start without them.

#include <dlfcn.h>

#include <string>

#define ASSAY_TEXT_OF(tokens) #tokens

/// `function` of lib<library>.so.<major>, whose header must have been included.
#define ASSAY_VENDOR(library, major, function)                                                            \
  [] {                                                                                                    \
    static const ::assay::kernels::VendorFunction<decltype(function)> looked_up(#library, major,          \
                                                                                ASSAY_TEXT_OF(function)); \
    return looked_up;                                                                                     \
  }()
#define ASSAY_CUBLAS(name) ASSAY_VENDOR(cublas, CUBLAS_VER_MAJOR, cublas##name)
#define ASSAY_CUBLAS_LT(name) ASSAY_VENDOR(cublasLt, CUBLAS_VER_MAJOR, cublasLt##name)
#define ASSAY_CUSPARSE(name) ASSAY_VENDOR(cusparse, CUSPARSE_VER_MAJOR, cusparse##name)

namespace assay::kernels {

template <class Function>
class VendorFunction;

template <class Result, class... Parameters>
class VendorFunction<Result(Parameters...)> {
 public:
  /// What Assay calls is the same in CUDA 12 and 13, so either's library serves where its own is missing.
  VendorFunction(const std::string& library, int own_major, const char* name) {
    for (const int major : {own_major, 13, 12}) {
      void* opened = dlopen(("lib" + library + ".so." + std::to_string(major)).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (opened == nullptr) continue;
      function_ = reinterpret_cast<decltype(function_)>(dlsym(opened, name));
      return;
    }
  }

  explicit operator bool() const { return function_ != nullptr; }

  /// A missing function gives 1, which is "not initialised" in each of these libraries.
  Result operator()(Parameters... parameters) const {
    return function_ != nullptr ? function_(parameters...) : static_cast<Result>(1);
  }

  /// For a function that names a status.
  template <class Code>
  [[nodiscard]] const char* text(Code code) const {
    return function_ != nullptr ? function_(code) : "the library is not installed";
  }

 private:
  Result (*function_)(Parameters...) = nullptr;
};

}  // namespace assay::kernels
