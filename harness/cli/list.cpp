#include "harness/catalog/catalog.hpp"
#include "harness/cli/op_text.hpp"
#include "harness/cli/selection.hpp"
#include "harness/support/json.hpp"
#include "harness/support/text.hpp"

namespace assay {

Exit execute(const ListCommand& command) {
  if (!command.experiments_of.empty()) {
    SelectionOptions selection;
    selection.configs = {command.experiments_of};
    const std::vector<std::string> labels = labels_of(read_experiments(selection));
    fmt::print("{}\n", command.json ? json_text({{"experiments", labels}}, 2) : join(labels, "\n"));
    return Exit::ok;
  }
  if (command.markdown) {
    fmt::print("{}", op_reference());
    return Exit::ok;
  }
  Json ops = Json::array();
  std::size_t name_width = 0;
  std::size_t variants_width = 0;
  for (const std::string& name : op_names()) {
    const Declaration& op = example_of(name);
    ops.push_back({{"name", name},
                   {"summary", op.summary},
                   {"variants", names_in(op.variants)},
                   {"passes", names_in(op.passes())},
                   {"dtypes", names_in(op.dtypes)},
                   {"params", names_in(op.params)}});
    name_width = std::max(name_width, name.size());
    variants_width = std::max(variants_width, join(names_in(op.variants)).size());
  }
  if (command.json) {
    fmt::print("{}\n", json_text({{"ops", ops}}, 2));
    return Exit::ok;
  }
  for (const std::string& name : op_names()) {
    const Declaration& op = example_of(name);
    fmt::print("{:<{}}  {:<{}}  {}\n", name, name_width, join(names_in(op.variants)), variants_width,
               printable(op.summary));
  }
  return Exit::ok;
}

}  // namespace assay
