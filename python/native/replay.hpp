#pragma once

#include <nanobind/nanobind.h>

namespace assay::python {

/// The class `Replayer`, which assay/torch/_replaying.py explains.
void bind_replayer(nanobind::module_& module);

}  // namespace assay::python
