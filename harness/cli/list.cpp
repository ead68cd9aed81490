#include "harness/catalog/catalog.hpp"
#include "harness/cli/op_text.hpp"
#include "harness/cli/selection.hpp"
#include "harness/support/json.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string experiment_list(const std::string& config, bool as_json) {
  const std::vector<std::string> labels = labels_of(read_experiments({.configs = {config}}));
  return (as_json ? json_text({{"experiments", labels}}, 2) : join(labels, "\n")) + "\n";
}

std::string ops_as_json() {
  Json ops = Json::array();
  for (const std::string& name : op_names()) {
    const Declaration& op = example_of(name);
    ops.push_back({{"name", name},
                   {"summary", op.summary},
                   {"variants", names_in(op.variants)},
                   {"passes", names_in(op.passes())},
                   {"dtypes", names_in(op.dtypes)},
                   {"params", names_in(op.params)}});
  }
  return json_text({{"ops", ops}}, 2) + "\n";
}

std::string ops_as_table() {
  const auto variants_of = [](const std::string& name) { return join(names_in(example_of(name).variants)); };
  std::size_t name_width = 0;
  std::size_t variants_width = 0;
  for (const std::string& name : op_names()) {
    name_width = std::max(name_width, name.size());
    variants_width = std::max(variants_width, variants_of(name).size());
  }
  std::string text;
  for (const std::string& name : op_names()) {
    text += fmt::format("{:<{}}  {:<{}}  {}\n", name, name_width, variants_of(name), variants_width,
                        printable(example_of(name).summary));
  }
  return text;
}

}  // namespace

Exit execute(const ListCommand& command) {
  if (!command.experiments_of.empty()) {
    write_standard_output(experiment_list(command.experiments_of, command.json));
  } else if (command.markdown) {
    write_standard_output(op_reference());
  } else {
    write_standard_output(command.json ? ops_as_json() : ops_as_table());
  }
  return Exit::ok;
}

}  // namespace assay
