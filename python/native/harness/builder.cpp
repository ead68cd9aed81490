// How Python declares an op.

#include <fmt/ranges.h>
#include "harness/core/layout.hpp"
#include "harness/core/types.hpp"
#include "harness/support/names.hpp"
#include "python/native/harness/arrays.hpp"
#include "python/native/harness/hook.hpp"

namespace assay::python {
namespace {

using namespace nb::literals;
using Role = TensorSpec::Role;

/// A length, or the name of a size parameter.
using Axis = std::variant<std::int64_t, std::string>;

class Builder {
 public:
  explicit Builder(Declaration& op) : op_(&op) {}

  [[nodiscard]] Declaration& op() const { return *op_; }
  [[nodiscard]] OpBuilder api() const { return OpBuilder(*op_); }
  [[nodiscard]] TensorRef ref(const std::string& name) const { return api().tensor(name); }
  [[nodiscard]] TensorSpec& spec(const std::string& name) const {
    std::ignore = ref(name);  // Names an unknown one
    return op_->tensors[op_->find_tensor(name)->index];
  }

  [[nodiscard]] ParamValue option(const std::string& name, const ParamValue& fallback,
                                  const std::vector<std::string>& choices) const {
    if (const auto* flag = std::get_if<bool>(&fallback)) return api().flag(name, *flag);
    if (const auto* integer = std::get_if<std::int64_t>(&fallback)) return api().integer(name, *integer);
    if (const auto* real = std::get_if<double>(&fallback)) return api().real(name, *real);
    return api().choice(name, choices);
  }

  [[nodiscard]] std::int64_t listed_size(const std::string& name, const Shape& lengths) const {
    const std::int64_t length = api().size(name, lengths.at(0), 0);
    op_->params.back().only_lengths = lengths;
    if (std::ranges::find(lengths, length) == lengths.end())
      throw ParamError(name, fmt::format("must be one of {}", fmt::join(lengths, ", ")));
    return length;
  }

  /// `function` gives an array on the host.
  void fill(const std::string& name, nb::object function) const {
    ref(name).fill(
        [held = Function(std::move(function))](const Call& /*earlier*/, const Tensor& tensor, Random& /*random*/) {
          held.run([&](nb::handle make) { copy_from(*open_cpu(), nb::cast<Imported>(make()), tensor); });
        });
  }

  void add_tensor(const std::string& name, const std::string& role, const std::vector<Axis>& axes,
                  const std::string& type, bool has_gradient) const {
    Shape shape;
    std::vector<TensorSpec::Binding> bindings;
    for (const Axis& axis : axes) {
      const auto* size = std::get_if<std::string>(&axis);
      const ParamSpec* param = size != nullptr ? op_->find_param(*size) : nullptr;
      if (param != nullptr)
        bindings.push_back({static_cast<int>(param - op_->params.data()), static_cast<int>(shape.size()), 0});
      shape.push_back(param != nullptr ? param->axes().at(0) : std::get<std::int64_t>(axis));
    }
    const auto add = role == "input" ? &OpBuilder::input : role == "output" ? &OpBuilder::output : &OpBuilder::in_out;
    const TensorRef added = (api().*add)(name, shape, type_named(type));
    if (!has_gradient) added.no_gradient();
    spec(name).bindings = bindings;
    if (spec(name).partner >= 0) op_->tensors[spec(name).partner].bindings = bindings;
  }

  /// The tensors of the forward pass: name, role, type, shape, and whether it has a gradient and is optional.
  [[nodiscard]] nb::list tensors() const {
    nb::list all;
    for (const TensorSpec& tensor : op_->tensors) {
      if (tensor.is_backward() || tensor.diagnostic) continue;
      const char* role = tensor.role == Role::input ? "input" : tensor.role == Role::output ? "output" : "in_out";
      const bool has_gradient =
          op_->backward_reference && tensor.partner >= 0 && op_->tensors[tensor.partner].in(Pass::train);
      all.append(nb::make_tuple(tensor.name, tensor.present ? role : "absent", std::string(name_of(tensor.type)),
                                tensor.shape, has_gradient, tensor.optional));
    }
    return all;
  }

  [[nodiscard]] Params params() const {
    Params values;
    for (const ParamSpec& param : op_->params) values[param.name] = param.value;
    return values;
  }

  void set_reference(nb::object function, bool has_gradients, bool widens_inputs, nb::object only_moves) const {
    api().reference(hook_of(std::move(function)));
    if (has_gradients) api().backward_reference([](const Call& /*call*/) {});
    op_->framework_reference = {.widens_inputs = widens_inputs, .is_traced = !only_moves.is_none()};
    if (only_moves.is_none()) return;
    op_->framework_reference->only_moves = [held = Function(std::move(only_moves))] {
      bool answer = false;
      held.run([&](nb::handle ask) { answer = nb::cast<bool>(ask()); });
      return answer;
    };
  }

  /// Each tensor has the rows along an axis of its own, whose length is a multiple of their number.
  void independent_rows(std::int64_t rows, const std::map<std::string, int>& axes) const {
    op_->rows = rows;
    for (const auto& [name, axis] : axes) {
      for (const int index : {spec(name).index, spec(name).partner}) {
        if (index < 0) continue;
        op_->tensors[index].by_row = true;
        op_->tensors[index].row_axis = axis;
      }
    }
  }

  void set_work(double operations, double backward_operations, const std::map<std::string, double>& touched_shares,
                double held_bytes) const {
    api().work([=, op = op_](const Call& call) {
      Work work{.bytes = held_bytes, .operations = operations + (call.pass() == Pass::train ? backward_operations : 0)};
      for (const auto& tensors : {op->inputs(call.pass()), op->outputs(call.pass())}) {
        for (const TensorSpec* tensor : tensors) {
          const auto share = touched_shares.find(tensor->name);
          work.bytes += static_cast<double>(tensor->bytes()) * (share == touched_shares.end() ? 1 : share->second);
        }
      }
      return work;
    });
  }

  /// `kernel` is an `assay.check.kernel.Kernel`.
  void add_variant(const std::string& name, nb::handle kernel) const {
    const VariantRef variant = api().variant(name).forward(hook_of(kernel.attr("forward")));
    VariantSpec& spec = op_->variants.back();
    spec.collect = hook_of(kernel.attr("collect"));
    spec.inapplicable = nb::cast<std::map<std::string, std::string>>(kernel.attr("inapplicable"));
    spec.warnings = nb::cast<std::map<std::string, std::string>>(kernel.attr("warnings"));
    if (const nb::object reset = kernel.attr("reset"); !reset.is_none()) spec.reset = hook_of(reset);
    if (const nb::object recall = kernel.attr("recall_first_call"); !recall.is_none())
      spec.recall_first_call = hook_of(recall);
    for (const std::string& input : nb::cast<std::vector<std::string>>(kernel.attr("overwritten")))
      variant.scratch({ref(input)});
    if (nb::cast<bool>(kernel.attr("has_backward"))) variant.backward(hook_of(kernel.attr("backward")));

    const nb::object claims = kernel.attr("claims");
    const auto text = [&](const char* key) { return nb::cast<std::optional<std::string>>(claims.attr(key)); };
    spec.declaring = nb::cast<bool>(claims.attr("come_from_options")) ? VariantSpec::Declaring::by_option
                                                                      : VariantSpec::Declaring::by_keyword;
    spec.on_gpu = text("device") != "cpu";
    spec.on_any_device = !text("device");
    spec.deterministic = nb::cast<bool>(claims.attr("deterministic"));
    spec.batch_invariant = nb::cast<bool>(claims.attr("batch_invariant"));
    spec.consumes_saved = nb::cast<bool>(claims.attr("consumes_saved"));
    if (const auto compute = text("compute")) variant.compute(*compute);
    if (const auto accumulate = text("accumulate")) variant.accumulate(*accumulate);
    if (!nb::cast<bool>(claims.attr("strided"))) return;
    for (const TensorSpec& tensor : op_->tensors) {
      if (tensor.role == Role::input || tensor.role == Role::upstream)
        variant.layouts({Layout::padded, Layout::transposed, Layout::spaced}, {ref(tensor.name)});
    }
  }

  void constrain(nb::object holds) const {
    op_->variants.back().space.constraints.emplace_back([held = Function(std::move(holds))](const Params& values) {
      bool allowed = false;
      held.run([&](nb::handle function) { allowed = nb::cast<bool>(function(values)); });
      return allowed;
    });
  }

 private:
  Declaration* op_;
};

void bind_params(nb::class_<Builder>& builder) {
  using Name = const std::string&;
  builder.def_prop_ro("dtype", [](const Builder& self) { return std::string(name_of(self.api().dtype())); })
      .def("summary", [](const Builder& self, std::string text) { self.api().summary(std::move(text)); })
      .def("dtypes",
           [](const Builder& self, const std::vector<std::string>& names) {
             std::vector<DType> types;
             std::ranges::transform(names, std::back_inserter(types), type_named);
             self.api().dtypes(types);
           })
      .def("size",
           [](const Builder& self, Name name, std::int64_t example, std::int64_t least) -> std::int64_t {
             return self.api().size(name, example, least);
           })
      .def("listed_size", &Builder::listed_size)
      .def("shape", [](const Builder& self, Name name, const Shape& example) { self.api().shape(name, example); })
      .def("option", &Builder::option)
      .def("params", &Builder::params);
}

void bind_tensors(nb::class_<Builder>& builder) {
  using Name = const std::string&;
  builder.def("add_tensor", &Builder::add_tensor)
      .def("tensors", &Builder::tensors)
      .def("normal", [](const Builder& self, Name name, double mean,
                        double deviation) { self.ref(name).normal(mean, deviation); })
      .def("uniform",
           [](const Builder& self, Name name, double low, double high) { self.ref(name).uniform(low, high); })
      .def("indices", [](const Builder& self, Name name, std::int64_t least,
                         std::int64_t end) { self.ref(name).indices(least, end); })
      .def("allow",
           [](const Builder& self, Name name, double special) {
             std::isnan(special) ? self.ref(name).allow_nan() : self.ref(name).allow_infinity(special);
           })
      .def("place",
           [](const Builder& self, Name name, Shape strides, std::int64_t misalign) {
             self.spec(name).own_strides = std::move(strides);
             self.spec(name).misalign = misalign;
           })
      .def("fill", &Builder::fill)
      .def("independent_rows", &Builder::independent_rows)
      .def("fix", [](const Builder& self, Name name) { self.spec(name).fixed = true; });
}

}  // namespace

std::function<void(Declaration&)> declarer_of(nb::object function) {
  return [held = Function(std::move(function))](Declaration& op) { held(Builder(op)); };
}

void bind_builder(nb::module_& module) {
  nb::class_<Builder> builder(module, "Builder");
  bind_params(builder);
  bind_tensors(builder);
  builder
      .def("set_reference", &Builder::set_reference, "function"_a, "has_gradients"_a, "widens_inputs"_a = false,
           "only_moves"_a = nb::none())
      .def("set_work", &Builder::set_work)
      .def("add_variant", &Builder::add_variant)
      .def("tune", [](const Builder& self, const std::string& name,
                      std::vector<ParamValue> values) { self.op().variants.back().space.add(name, std::move(values)); })
      .def("constrain", &Builder::constrain);
}

}  // namespace assay::python
