#include "harness/cli/op_text.hpp"

#include "harness/catalog/catalog.hpp"
#include "harness/config/experiment.hpp"
#include "harness/config/sizes.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// A code span that nothing in `text` can end.
std::string code_span(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c == '`' || std::iscntrl(c) != 0; }, ' ');
  return "`" + text + "`";
}

std::string tensor_list(const Declaration& op, TensorSpec::Role role) {
  std::vector<std::string> entries;
  for (const TensorSpec& tensor : op.tensors) {
    if (tensor.role != role || !is_listed(op, tensor)) continue;
    const std::string type = type_text(op, tensor);
    entries.push_back(code_span(tensor.name + " " + symbolic_shape(op, tensor)) + (type == "dtype" ? "" : " " + type) +
                      (tensor.optional ? " (optional)" : ""));
  }
  return join(entries);
}

std::string param_list(const Declaration& op) {
  std::vector<std::string> entries;
  for (const ParamSpec& param : op.params) {
    if (param.universal) continue;
    entries.push_back(
        code_span(param.name + "=" + (param.choices.empty() ? param_text(param.fallback) : join(param.choices, "|"))));
  }
  return join(entries);
}

std::string op_section(const Declaration& op) {
  using Role = TensorSpec::Role;
  std::string text = fmt::format("\n## {}\n\n", code_span(op.name));
  if (!op.summary.empty()) text += "> " + code_span(op.summary) + "\n\n";
  for (const auto& [title, list] : {std::pair{"Parameters", param_list(op)},
                                    {"Inputs", tensor_list(op, Role::input)},
                                    {"In and out", tensor_list(op, Role::in_out)},
                                    {"Outputs", tensor_list(op, Role::output)},
                                    {"Gradients", tensor_list(op, Role::gradient)},
                                    {"Types", join(names_in(op.dtypes))},
                                    {"Variants", code_span(join(names_in(op.variants)))}}) {
    if (!list.empty()) text += fmt::format("- {}: {}\n", title, list);
  }
  return text;
}

}  // namespace

std::string kind_text(const ParamSpec& param) {
  constexpr std::array kinds{"size", "shape", "integer", "number", "true or false", ""};
  return param.choices.empty() ? kinds.at(static_cast<std::size_t>(param.kind)) : join(param.choices, " | ");
}

std::string type_text(const Declaration& op, const TensorSpec& tensor) {
  const bool follows_dtype =
      tensor.type == op.request.dtype &&
      declare(op.name, {op.dtypes.back(), {}, {}})->tensors[tensor.index].type == op.dtypes.back();
  return std::string(follows_dtype ? "dtype" : name_of(tensor.type));
}

bool is_listed(const Declaration& op, const TensorSpec& tensor) {
  return tensor.in(op.passes().back()) || tensor.optional;
}

std::string op_reference() {
  std::string page =
      "# Op reference\n\n"
      "Made by `assay list --markdown`. A parameter is shown with its default, or for a size its example; of choices,\n"
      "the first is the default. Shapes that are given in numbers are the example's. A tensor without a type has the\n"
      "case's `dtype`.\n";
  for (const std::string& name : op_names()) page += op_section(example_of(name));
  return page;
}

}  // namespace assay
