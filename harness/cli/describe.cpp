#include "harness/catalog/catalog.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/op_text.hpp"
#include "harness/config/config.hpp"
#include "harness/config/sizes.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string param_line(const ParamSpec& param) {
  return fmt::format("  {:<16} {}; {} {}", param.name, kind_text(param), param.is_size() ? "for example" : "by default",
                     param_text(param.fallback));
}

std::string tensor_lines(const Declaration& op, const char* title, bool (TensorSpec::*wanted)() const) {
  std::string text = fmt::format("\n{}\n", title);
  for (const TensorSpec& tensor : op.tensors) {
    if (!(tensor.*wanted)() || !is_listed(op, tensor)) continue;
    text += fmt::format("  {:<16} {:<5} {}{}{}\n", tensor.name, type_text(op, tensor), symbolic_shape(op, tensor),
                        tensor.optional ? ", optional" : "", tensor.is_backward() ? ", in the train pass" : "");
  }
  return text;
}

}  // namespace

Exit execute(const DescribeCommand& command) {
  const Declaration& op = example_of(command.op);
  std::string text = fmt::format("{}{}{}\n\n", op.name, op.summary.empty() ? "" : ": ", printable(op.summary));
  text += fmt::format("Variants  {}\nPasses    {}\nTypes     {}\n", join(names_in(op.variants)),
                      join(names_in(op.passes())), join(names_in(op.dtypes)));
  text += "\nParameters\n";
  Params sizes;
  for (const ParamSpec& param : op.params) {
    text += param_line(param) + "\n";
    if (param.is_size()) sizes[param.name] = param.value;
  }
  text += tensor_lines(op, "Inputs", &TensorSpec::is_read);
  text += tensor_lines(op, "Outputs", &TensorSpec::is_written);
  const Json experiment{{"op", op.name}, {"params", params_json(sizes)}};
  text += fmt::format("\nExample config\n  {}\n", json_text(config_json(Json::array({experiment}), ".")));
  write_standard_output(text);
  return Exit::ok;
}

}  // namespace assay
