#include <stdexcept>

#include "assay/op.hpp"
#include "harness/core/philox.hpp"

namespace assay {

std::int64_t Random::integer(std::int64_t least, std::int64_t most) {
  if (most < least) throw std::invalid_argument("a random integer was asked of an empty range");
  return uniform_integer(philox(key_, drawn_++), least, static_cast<std::uint64_t>(most) - least + 1);
}

Random Random::ahead(std::uint64_t draws) const {
  Random later = *this;
  later.drawn_ += draws;
  return later;
}

double Random::uniform() { return unit_uniform(philox(key_, drawn_++).a); }
double Random::normal() { return standard_normal(philox(key_, drawn_++)); }

}  // namespace assay
