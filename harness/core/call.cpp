#include "harness/core/declaration.hpp"
#include "harness/core/layout.hpp"

namespace assay {

std::string_view name_of(Pass pass) { return pass == Pass::forward ? "forward" : "train"; }

const Tensor& Call::operator[](const TensorRef& tensor) const { return state_->tensors.at(tensor.index_); }

const Tensor& Call::operator[](std::string_view name) const {
  const TensorSpec* spec = state_->op->find_tensor(name);
  if (spec == nullptr) throw std::invalid_argument(state_->op->name + " has no tensor named " + std::string(name));
  return state_->tensors[spec->index];
}

Shape Call::strides(const TensorRef& tensor) const { return strides(tensor.spec().name); }

Shape Call::strides(std::string_view name) const {
  const Shape& shape = (*this)[name].shape();
  return strides_of(shape, state_->laid_out ? state_->op->find_tensor(name)->layout : Layout::contiguous);
}

const Tensor& Call::magnitude(const TensorRef& output) const { return state_->magnitudes.at(output.index_); }
const Tensor& Call::bound(const TensorRef& output) const { return state_->bounds.at(output.index_); }
Bytes Call::workspace() const { return state_->workspace; }
Bytes Call::saved() const { return state_->saved; }
Bytes Call::prepared() const { return state_->prepared; }
CUstream_st* Call::stream() const { return state_->stream; }
Pass Call::pass() const { return state_->pass; }

std::int64_t Call::tuned(const std::string& name) const {
  const Params* configuration = state_->configuration;
  if (configuration == nullptr || !configuration->contains(name))
    throw std::invalid_argument("the variant has no tuning parameter named " + name);
  return std::get<std::int64_t>(configuration->at(name));
}

}  // namespace assay
