// The chained setters of tensors and variants.

#include "harness/core/declaration.hpp"

namespace assay {

namespace {

Compute required_compute(std::string_view name) {
  if (const std::optional<Compute> compute = compute_named(name)) return *compute;
  throw std::logic_error("the arithmetic \"" + std::string(name) + "\" is none of f64, f32, tf32, f16, bf16 and fp8");
}

}  // namespace

TensorSpec& TensorRef::spec() const { return op_->tensors[index_]; }
const Shape& TensorRef::shape() const { return spec().shape; }

TensorRef TensorRef::grad() const {
  if (spec().partner < 0 || spec().is_backward()) throw std::logic_error(spec().name + " has no gradient");
  return {op_, spec().partner};
}

TensorRef TensorRef::normal(double mean, double deviation) const {
  if (!is_float(spec().type)) throw std::logic_error(spec().name + " holds integers; use indices() or fill()");
  spec().distribution.kind = Distribution::Kind::normal;
  spec().distribution.offset = static_cast<float>(mean);
  spec().distribution.spread = static_cast<float>(deviation);
  return *this;
}

TensorRef TensorRef::uniform(double low, double high) const {
  normal(low, high - low);
  spec().distribution.kind = Distribution::Kind::uniform;
  return *this;
}

TensorRef TensorRef::indices(std::int64_t least, std::int64_t end) const {
  if (is_float(spec().type)) throw std::logic_error(spec().name + " holds floats; indices() is for integers");
  if (end <= least && element_count(shape()) > 0) throw ParamError(spec().name, "has no value that it could hold");
  spec().distribution.least = least;
  spec().distribution.span = static_cast<std::uint64_t>(end) - least;
  return validate([self = *this, least, end](const Call& inputs) -> std::optional<BadValue> {
    const Tensor& values = inputs[self];
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const auto value = values.dtype() == DType::i64 ? values.data<std::int64_t>()[i] : std::llround(values.at(i));
      if (value < least || value >= end) {
        return BadValue{i, "must be from " + std::to_string(least) + " to " + std::to_string(end - 1)};
      }
    }
    return std::nullopt;
  });
}

TensorRef TensorRef::fill(Fill fill) const {
  spec().fill = std::move(fill);
  return *this;
}

TensorRef TensorRef::validate(Validate validate) const {
  spec().validate = std::move(validate);
  return *this;
}

TensorRef TensorRef::allow_infinity(double infinity) const {
  (infinity > 0 ? spec().distribution.positive_infinity : spec().distribution.negative_infinity) = true;
  return *this;
}

TensorRef TensorRef::allow_nan() const {
  spec().distribution.nan = true;
  return *this;
}

TensorRef TensorRef::unwidened() const {
  spec().unwidened = true;
  return *this;
}

TensorRef TensorRef::optional(bool wanted) const {
  spec().optional = true;
  spec().present = wanted || op_->request.given.contains(spec().name);
  return spec().present ? *this : no_gradient();
}

TensorRef TensorRef::no_gradient() const {
  if (spec().partner >= 0) grad().spec().present = false;
  return *this;
}

TensorRef TensorRef::scale(Scale scale) const {
  spec().scale = scale;
  return *this;
}

TensorRef TensorRef::terms(std::int64_t count) const {
  spec().terms = count;
  return *this;
}

TensorRef TensorRef::may_overwrite(const TensorRef& input) const {
  if (spec().is_read() || input.spec().is_written() || spec().bytes() != input.spec().bytes()) {
    throw std::logic_error(spec().name + " may overwrite " + input.spec().name +
                           " only if it is an output, and that an input of the same size");
  }
  spec().overwrites = input.index_;
  return *this;
}

TensorRef TensorRef::exponential_of(const TensorRef& logarithm) const {
  if (shape().empty() || logarithm.shape() != Shape{shape()[0]} || logarithm.spec().role != TensorSpec::Role::output)
    throw std::logic_error(logarithm.spec().name + " must be an output with one value for each row of " + spec().name);
  spec().logarithm = logarithm.index_;
  return *this;
}

TensorRef TensorRef::near_ties(Admits admits) const {
  spec().admits = std::move(admits);
  return *this;
}

TensorRef TensorRef::diagnostic() const {
  spec().diagnostic = true;
  return no_gradient();
}

VariantRef VariantRef::forward(Hook hook) const {
  spec_->forward = std::move(hook);
  return *this;
}

VariantRef VariantRef::backward(Hook hook) const {
  spec_->backward = std::move(hook);
  return *this;
}

VariantRef VariantRef::fused(Hook hook) const {
  spec_->fused = std::move(hook);
  return *this;
}

VariantRef VariantRef::prepare(Hook hook, ByteCount prepared_bytes) const {
  spec_->prepare = std::move(hook);
  spec_->prepared_bytes = std::move(prepared_bytes);
  return *this;
}

VariantRef VariantRef::workspace(ByteCount bytes) const {
  spec_->workspace_bytes = std::move(bytes);
  return *this;
}

VariantRef VariantRef::saved(ByteCount bytes) const {
  spec_->saved_bytes = std::move(bytes);
  return *this;
}

VariantRef VariantRef::supports(Objection objection) const {
  spec_->supports = std::move(objection);
  return *this;
}

VariantRef VariantRef::batch_invariant() const {
  spec_->batch_invariant = true;
  return *this;
}

VariantRef VariantRef::deterministic() const {
  spec_->deterministic = true;
  return *this;
}

VariantRef VariantRef::untracked_stores(bool untracked) const {
  spec_->untracked_stores = untracked;
  return *this;
}

VariantRef VariantRef::compute(Compute compute) const {
  spec_->arithmetic.compute = compute;
  return *this;
}

VariantRef VariantRef::compute(DType type) const { return compute(name_of(type)); }
VariantRef VariantRef::compute(std::string_view name) const { return compute(required_compute(name)); }

VariantRef VariantRef::accumulate(Compute compute) const {
  spec_->arithmetic.accumulate = compute;
  return *this;
}

VariantRef VariantRef::accumulate(DType type) const { return accumulate(name_of(type)); }
VariantRef VariantRef::accumulate(std::string_view name) const { return accumulate(required_compute(name)); }

VariantRef VariantRef::layouts(const std::vector<Layout>& layouts, const std::vector<TensorRef>& tensors) const {
  for (const Layout layout : layouts) {
    if (tensors.empty()) spec_->layouts.emplace(-1, layout);
    for (const TensorRef& tensor : tensors) spec_->layouts.emplace(tensor.index_, layout);
  }
  return *this;
}

VariantRef VariantRef::scratch(const std::vector<TensorRef>& inputs) const {
  for (const TensorRef& input : inputs) {
    if (input.spec().is_written()) throw std::logic_error(input.spec().name + " is an output, and so can't be scratch");
    spec_->scratch.insert(input.index_);
  }
  return *this;
}

VariantRef VariantRef::consumes_saved() const {
  spec_->consumes_saved = true;
  return *this;
}

VariantRef VariantRef::tune(const std::string& name, const std::vector<std::int64_t>& values) const {
  spec_->space.add(name, {values.begin(), values.end()});
  return *this;
}

VariantRef VariantRef::constraint(std::function<bool(const Configuration&)> holds) const {
  spec_->space.constraints.emplace_back([holds = std::move(holds)](const Params& values) {
    Configuration configuration;
    for (const auto& [name, value] : values) configuration[name] = std::get<std::int64_t>(value);
    return holds(configuration);
  });
  return *this;
}

VariantRef VariantRef::on_cpu() const {
  spec_->on_gpu = false;
  return *this;
}

}  // namespace assay
