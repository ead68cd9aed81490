#pragma once

// The parts of the module `assay._harness`. `_harness.pyi` documents what they offer.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "harness/core/declaration.hpp"
#include "harness/support/names.hpp"

namespace assay::python {

namespace nb = nanobind;

void bind_builder(nb::module_& module);
void bind_call(nb::module_& module);
void bind_endings(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_loads(nb::module_& module);
void bind_problems(nb::module_& module);
void bind_recipes(nb::module_& module);
void bind_records(nb::module_& module);
void bind_test_gate(nb::module_& module);
void bind_test_report(nb::module_& module);
void bind_types(nb::module_& module);

/// Its values get their names in capitals.
template <Named Enum>
void bind_enum(nb::module_& module, const char* title) {
  nb::enum_<Enum> bound(module, title);
  for (std::size_t value = 0; std::string name : names_of(Enum{})) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
    bound.value(name.c_str(), static_cast<Enum>(value++));
  }
}

/// An `Engine` on a device that the caller holds.
nb::object engine_on(Device& device);

/// Gives the program the package's side of `assay judge`.
void host_problems();

/// Runs a Python function that takes a `Builder`.
std::function<void(Declaration&)> declarer_of(nb::object function);

/// Runs a Python function that takes a `Call`.
Hook hook_of(nb::object function);

}  // namespace assay::python
