#pragma once

#include <climits>

#include "kernels/common/arguments.hpp"

namespace assay::kernels {

template <class Args>
bool embedding_sizes_fit(const Args& args) {
  return addressable({args.vocab, args.dim}) && addressable({args.batch, args.dim}) && args.vocab <= INT_MAX &&
         args.batch <= INT_MAX - 64;
}

}  // namespace assay::kernels
