// Lets Python call the kernel of the template project, so that both hosts can time the same one.

#include "../../examples/template/kernel.hpp"

extern "C" [[gnu::visibility("default")]] void swish(const float* x, float* y, std::int64_t count,
                                                     CUstream_st* stream) {
  launch(x, y, count, stream);
}
