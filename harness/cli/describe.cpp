#include "harness/catalog/catalog.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/op_text.hpp"
#include "harness/config/config.hpp"
#include "harness/config/given_tensors.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string param_line(const ParamSpec& param) {
  return fmt::format("  {:<16} {}; {} {}", param.name, kind_text(param), param.is_size() ? "for example" : "by default",
                     param_text(param.fallback));
}

void print_tensors(const Declaration& op, const char* title, bool (TensorSpec::*wanted)() const) {
  fmt::print("\n{}\n", title);
  for (const TensorSpec& tensor : op.tensors) {
    if (!(tensor.*wanted)() || !is_listed(op, tensor)) continue;
    fmt::print("  {:<16} {:<5} {}{}{}\n", tensor.name, type_text(op, tensor), symbolic_shape(op, tensor),
               tensor.optional ? ", optional" : "", tensor.is_backward() ? ", in the train pass" : "");
  }
}

}  // namespace

Exit execute(const DescribeCommand& command) {
  const Declaration& op = example_of(command.op);
  fmt::print("{}{}{}\n\n", op.name, op.summary.empty() ? "" : ": ", printable(op.summary));
  fmt::print("Variants  {}\nPasses    {}\nTypes     {}\n", join(names_in(op.variants)), join(names_in(op.passes())),
             join(names_in(op.dtypes)));
  fmt::print("\nParameters\n");
  Params sizes;
  for (const ParamSpec& param : op.params) {
    fmt::print("{}\n", param_line(param));
    if (param.is_size()) sizes[param.name] = param.value;
  }
  print_tensors(op, "Inputs", &TensorSpec::is_read);
  print_tensors(op, "Outputs", &TensorSpec::is_written);
  const Json experiment{{"op", op.name}, {"params", params_json(sizes)}};
  fmt::print("\nExample config\n  {}\n", json_text(config_json(Json::array({experiment}), ".")));
  return Exit::ok;
}

}  // namespace assay
