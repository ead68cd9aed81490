#include "kernels/select/threshold_select.cuh"

namespace assay::kernels {
namespace {

template <class T>
struct FloatKeys {
  using Element = T;
  using Key = unsigned;
  static constexpr int bits = 8 * sizeof(T);

  int direction;

  __device__ Key operator()(T value) const { return ascending(key_of(value, direction)) >> (32 - bits); }
};

}  // namespace

void queue_threshold_select(Launcher* launcher, const Ranking& ranking, Arena& arena) {
  const threshold::Selection selection{ranking.lines,   ranking.k,
                                       ranking.x,       ranking.in,
                                       ranking.payload, ranking.payload_layout,
                                       ranking.values,  ranking.indices.narrow()};
  with_float_type(ranking.type, [&](auto zero) {
    threshold::queue(launcher, selection, FloatKeys<decltype(zero)>{ranking.direction}, arena);
  });
}

}  // namespace assay::kernels
