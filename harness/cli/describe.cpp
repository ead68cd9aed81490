#include "harness/catalog/catalog.hpp"
#include "harness/cli/commands.hpp"
#include "harness/config/config.hpp"
#include "harness/config/given_tensors.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string param_line(const ParamSpec& param) {
  constexpr std::array kinds{"size", "shape", "integer", "number", "true or false", ""};
  const std::string kind =
      param.choices.empty() ? kinds.at(static_cast<std::size_t>(param.kind)) : join(param.choices, " | ");
  return fmt::format("  {:<16} {}; {} {}", param.name, kind, param.is_size() ? "for example" : "by default",
                     param_text(param.fallback));
}

void print_tensors(const Declaration& op, const char* title, bool (TensorSpec::*wanted)() const) {
  fmt::print("\n{}\n", title);
  for (const TensorSpec& tensor : op.tensors) {
    if (!(tensor.*wanted)() || !(tensor.in(op.passes().back()) || tensor.optional)) continue;
    const bool follows_dtype =
        tensor.type == op.request.dtype &&
        declare(op.name, {op.dtypes.back(), {}, {}})->tensors[tensor.index].type == op.dtypes.back();
    fmt::print("  {:<16} {:<5} {}{}{}\n", tensor.name, follows_dtype ? "dtype" : name_of(tensor.type),
               symbolic_shape(op, tensor), tensor.optional ? ", optional" : "",
               tensor.is_backward() ? ", in the train pass" : "");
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
