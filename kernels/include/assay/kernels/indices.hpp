#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define ASSAY_INDICES_ANYWHERE __host__ __device__
#else
#define ASSAY_INDICES_ANYWHERE
#endif

namespace assay::kernels {

/// A pointer to indices of 32 or of 64 bits. Assign either kind of pointer to it.
template <class Void, class Narrow, class Wide>
class BasicIndices {
 public:
  // NOLINTBEGIN(google-explicit-constructor): it stands in for a plain pointer.
  constexpr BasicIndices(std::nullptr_t /*none*/ = nullptr) {}
  constexpr BasicIndices(Narrow* data) : data_(data) {}
  constexpr BasicIndices(Wide* data) : data_(data), is_wide_(true) {}
  ASSAY_INDICES_ANYWHERE operator Void*() const { return data_; }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] ASSAY_INDICES_ANYWHERE bool is_wide() const { return is_wide_; }
  /// Only the one that `is_wide` names may be followed.
  [[nodiscard]] ASSAY_INDICES_ANYWHERE Narrow* narrow() const { return static_cast<Narrow*>(data_); }
  [[nodiscard]] ASSAY_INDICES_ANYWHERE Wide* wide() const { return static_cast<Wide*>(data_); }

  [[nodiscard]] ASSAY_INDICES_ANYWHERE std::int64_t at(std::int64_t i) const {
    return is_wide_ ? wide()[i] : narrow()[i];
  }

 private:
  Void* data_ = nullptr;
  bool is_wide_ = false;
};

using Indices = BasicIndices<void, std::int32_t, std::int64_t>;
using ConstIndices = BasicIndices<const void, const std::int32_t, const std::int64_t>;

}  // namespace assay::kernels

#undef ASSAY_INDICES_ANYWHERE
