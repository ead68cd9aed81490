#pragma once

// What an element-wise kernel can read. `load<n>(i)` gives the values for the n output elements from i on.

#include "kernels/common/divisor.cuh"
#include "kernels/common/pack.cuh"

namespace assay::kernels {

template <class T>
struct Plain {
  const T* data;

  Plain(const void* start) : data(static_cast<const T*>(start)) {}

  template <int n>
  __device__ Pack<T, n> load(std::int64_t i) const {
    return Pack<T, n>::load(data + i);
  }
};

/// Two tensors of one shape, so that a position in them is worked out once.
template <class T>
struct Both {
  Plain<T> first, second;

  template <int n>
  struct Packs {
    Pack<T, n> first, second;

    __device__ float2 operator[](int i) const { return {first[i], second[i]}; }

    __device__ void set(int i, const Packs<1>& one) {
      first.set(i, one.first);
      second.set(i, one.second);
    }
  };

  template <int n>
  __device__ Packs<n> load(std::int64_t i) const {
    return {first.template load<n>(i), second.template load<n>(i)};
  }
};

template <class Operand>
struct OrZeros {
  bool reads;
  Operand operand;

  template <int n>
  __device__ auto load(std::int64_t i) const {
    return reads ? operand.template load<n>(i) : decltype(operand.template load<n>(i))();
  }
};

struct Positions {
  template <int n>
  __device__ Pack<int, n> load(std::int64_t i) const {
    Pack<int, n> pack;
#pragma unroll
    for (int j = 0; j < n; ++j) pack.set(j, static_cast<int>(i + j));
    return pack;
  }
};

/// A vector with an increment.
template <class T>
struct Spaced {
  const T* data;
  std::int64_t increment;

  template <int n>
  __device__ Pack<T, n> load(std::int64_t i) const {
    if (increment == 1) return Pack<T, n>::load(data + i);
    Pack<T, n> pack;
#pragma unroll
    for (int j = 0; j < n; ++j) pack.set(j, data[(i + j) * increment]);
    return pack;
  }
};

/// A matrix with a leading dimension, one element at a time.
template <class T>
struct Pitched {
  T* data;
  Divisor columns;
  std::int64_t pitch;

  __device__ T* address(std::int64_t i) const {
    const auto [row, column] = columns.divide(i);
    return data + row * pitch + column;
  }

  template <int n>
  __device__ Pack<T, 1> load(std::int64_t i) const {
    return Pack<T, 1>::load(address(i));
  }
};

/// Broadcasting. The output is cut into spans, and each cycles through its own group of `period` source elements. If
/// `groups` isn't 0, the source starts over after that many. With 64-bit indices this is slower than memory.
template <class Index, class Source>
class Repeated {
 public:
  Repeated(Index, Source source, std::int64_t span, std::int64_t period, std::int64_t groups = 0)
      : source_(source), span_(span), period_(period), groups_(groups), wraps_(groups > 0) {}

  template <int n>
  __device__ auto load(std::int64_t i) const {
    const Index period = period_.value();
    auto [group, in_span] = span_.divide(static_cast<Index>(i));
    if (wraps_) group = groups_.divide(group).remainder;
    const bool within_span = in_span + n <= span_.value();
    decltype(source_.template load<n>(0)) values;
    if (period == 1 && within_span) {
      const auto one = source_.template load<1>(group);
#pragma unroll
      for (int j = 0; j < n; ++j) values.set(j, one);
      return values;
    }

    Index in_period = period_.divide(in_span).remainder;
    if (within_span && in_period + n <= period) return source_.template load<n>(group * period + in_period);
#pragma unroll
    for (int j = 0; j < n; ++j) {
      values.set(j, source_.template load<1>(group * period + in_period));
      if (++in_period == period) in_period = 0;
      if (++in_span < span_.value()) continue;
      in_span = in_period = 0;
      if (++group == groups_.value() && wraps_) group = 0;
    }
    return values;
  }

 private:
  Source source_;
  BasicDivisor<Index> span_, period_, groups_;
  bool wraps_;
};

/// `source` [outer,inner] as [outer,length,inner].
template <class Index, class Source>
Repeated<Index, Source> along_new_axis(Index index, Source source, std::int64_t length, std::int64_t inner) {
  return {index, source, length * inner, inner};
}

/// `source` [length] as [outer,length,inner].
template <class Index, class Source>
Repeated<Index, Source> along_other_axes(Index index, Source source, std::int64_t length, std::int64_t inner) {
  if (inner == 1) return {index, source, length, length, 1};
  return {index, source, inner, 1, length};
}

/// `along_new_axis` where no pack straddles two spans and `inner` is a whole number of packs, which spares the tests.
template <class Source>
struct RepeatedPacks {
  Source source;
  BasicDivisor<int> span, period;
  int advance;  ///< The period, or 0 if every span reads the same group

  template <int n>
  __device__ auto load(std::int64_t i) const {
    const auto [group, in_span] = span.divide(static_cast<int>(i));
    return source.template load<n>(group * advance + period.divide(in_span).remainder);
  }
};

/// The same where `inner` is 1. A pack has one value, so what follows from it is worked out once.
template <class Source>
struct OnePerRow {
  Source source;
  BasicDivisor<int> row;

  struct Value {
    decltype(std::declval<Source>().template load<1>(0)) one;
    __device__ auto operator[](int) const { return one[0]; }
  };

  template <int n>
  __device__ Value load(std::int64_t i) const {
    return {source.template load<1>(row.divide(static_cast<int>(i)).quotient)};
  }
};

template <class Operand>
inline constexpr bool is_repeated = false;
template <class Index, class Source>
inline constexpr bool is_repeated<Repeated<Index, Source>> = true;

}  // namespace assay::kernels
