#pragma once

// The parts of the module `assay._native`. `_native.pyi` documents what they offer.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "harness/core/declaration.hpp"

namespace assay::python {

namespace nb = nanobind;

void bind_builder(nb::module_& module);
void bind_call(nb::module_& module);
void bind_library(nb::module_& parent);
void bind_session(nb::module_& module);

/// A `Session` on a device that the caller holds.
nb::object session_on(Device& device);

/// Gives the program the package's side of `assay judge`.
void host_problems();

/// Runs a Python function that takes a `Builder`.
std::function<void(Declaration&)> declarer_of(nb::object function);

/// Runs a Python function that takes a `Call`.
Hook hook_of(nb::object function);

}  // namespace assay::python
