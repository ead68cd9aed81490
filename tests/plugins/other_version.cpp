#include <cstdlib>

#define ASSAY_API_VERSION 99
#include "assay/assay.hpp"

ASSAY_OP("from_the_future", [](assay::OpBuilder&) { std::abort(); });
