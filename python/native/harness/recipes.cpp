// What a call's sweep shares with that of a config.

#include "harness/sweep/recipes.hpp"

#include "harness/core/layout.hpp"
#include "python/native/harness/bindings.hpp"

namespace assay::python {

void bind_recipes(nb::module_& module) {
  module.def("short_sweep", &short_sweep);
  module.def("covering_pairs",
             [](const std::vector<std::pair<std::string, std::vector<std::string>>>& menu, std::uint64_t key) {
               std::vector<Factor> factors;
               factors.reserve(menu.size());
               for (const auto& [name, levels] : menu) factors.push_back({name, levels});
               return covering_pairs(factors, key);
             });
  module.def("strides_of", [](const Shape& shape, const std::string& layout) {
    const auto names = names_of(Layout{});
    return strides_of(shape, static_cast<Layout>(std::ranges::find(names, layout) - names.begin()));
  });
  module.attr("AWKWARD_LENGTHS") = Shape(awkward_lengths.begin(), awkward_lengths.end());
  module.attr("LONG_ROW") = long_row;
  module.attr("LONGER_ROW") = longer_row;
  module.attr("MANY_ROWS") = many_rows;
  module.attr("SEAM_LENGTH") = seam_length;
  module.attr("LARGE_SCALE") = large_scale;
  module.attr("SMALL_SCALE") = small_scale;
}

}  // namespace assay::python
