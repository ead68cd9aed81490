// The tables of types and arithmetics, of which Python keeps no copy.

#include "harness/core/types.hpp"

#include "harness/support/names.hpp"
#include "python/native/harness/bindings.hpp"

namespace assay::python {
namespace {

Compute arithmetic_named(const std::string& name) {
  if (const std::optional<Compute> compute = compute_named(name)) return *compute;
  throw nb::value_error(("the arithmetic \"" + name + "\" is none of f64, f32, tf32, f16, bf16 and fp8").c_str());
}

}  // namespace

void bind_types(nb::module_& module) {
  nb::class_<ElementType>(module, "ElementType")
      .def_prop_ro("name", [](const ElementType& type) { return std::string(type.name); })
      .def_prop_ro("python_name", [](const ElementType& type) { return std::string(type.python_name); })
      .def_ro("bits", &ElementType::bits)
      .def_prop_ro("is_float", [](const ElementType& type) { return type.rounding.has_value(); })
      .def_prop_ro("is_in_numpy", [](const ElementType& type) { return !type.dumped_as; });
  module.def("element_types", [] {
    std::vector<ElementType> types = element_types();
    std::erase_if(types, [](const ElementType& type) { return !type.dtype; });
    return types;
  });
  module.def("type_name", [](const std::string& spelling) -> std::optional<std::string> {
    const std::optional<DType> type = dtype_named(spelling);
    return type ? std::optional(std::string(name_of(*type))) : std::nullopt;
  });
  module.def("arithmetic_name",
             [](const std::string& spelling) { return std::string(name_of(arithmetic_named(spelling))); });
  module.def("rounding_of", [](const std::string& arithmetic) {
    const ComputeTraits& traits = traits_of(arithmetic_named(arithmetic));
    return std::pair(traits.roundoff, traits.underflow);
  });
}

}  // namespace assay::python
