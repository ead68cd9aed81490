#include "harness/data/tensor_source.hpp"

#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/parallel.hpp"
#include "harness/support/project.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string_view bytes_of(const Tensor& tensor) { return {static_cast<const char*>(tensor.data()), tensor.bytes()}; }

std::string with_key(const Path& file, const std::string& key) {
  return file.string() + (key.empty() ? "" : ":" + key);
}

/// Extensions match in any case, as on the systems that many files come from.
std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

StoredTensor parse(const TensorSource& source, const MappedFile& file, Wanted wanted) {
  if (lower_case(source.file).ends_with(".npz")) return parse_npz(file.bytes(), source.key, wanted);
  return source.key.empty() ? parse_npy(file.bytes()) : parse_safetensors(file.bytes(), source.key);
}

HostTensor load_literal(const TensorSource& source, std::string_view name, DType type, const Shape& wanted) {
  StoredTensor stored;
  stored.type = &type_of(source.literal.dtype());
  stored.shape = source.is_number() ? Shape{} : wanted;
  stored.bytes = bytes_of(source.literal);
  HostTensor tensor = stored.read_as(type, name);
  if (!source.is_number()) return tensor;
  HostTensor filled(type, wanted);
  const Conversions& convert = type_of(type).convert;
  const Exact value = convert.load_exact(tensor.data(), 0);
  parallel_for(filled.size(), [&](std::int64_t i) { convert.store_exact(filled.data(), i, value); });
  return filled;
}

}  // namespace

std::size_t file_name_length(const std::string& text) {
  const std::string lower = lower_case(text);
  return std::min(text.find(':', std::min(lower.find(".safetensors:"), lower.find(".npz:"))), text.size());
}

TensorSource TensorSource::in_file(const std::string& text, const Path& base) {
  const std::size_t length = file_name_length(text);
  TensorSource source;
  if (length < text.size()) source.key = text.substr(length + 1);
  if (source.key.empty() && !lower_case(text).ends_with(".npy"))
    throw bad_input("\"{}\" is not FILE.npy, FILE.npz:KEY or FILE.safetensors:KEY", text);
  source.file = path_at(base, text.substr(0, length));
  const MappedFile file(source.file);
  source.shape = at_place(with_key(source.file, source.key), [&] { return parse(source, file, Wanted::shape).shape; });
  return source;
}

std::string TensorSource::text_from(const Path& base) const { return with_key(path_from(base, file), key); }

std::string TensorSource::origin() const { return literal ? place : place + ": " + with_key(file, key); }

HostTensor TensorSource::load(std::string_view name, DType type, const Shape& wanted) const {
  return at_place(origin(), [&] {
    if (literal) return load_literal(*this, name, type, wanted);
    const MappedFile contents(file);
    const StoredTensor stored = parse(*this, contents, Wanted::values);
    if (stored.shape != wanted) throw bad_input("the file changed during the run");
    return stored.read_as(type, name);
  });
}

void save_npy(const Path& path, const Tensor& tensor) {
  const std::optional<DType> wider = type_of(tensor.dtype()).dumped_as;
  const HostTensor wide = wider ? converted(tensor, *wider) : HostTensor();
  const Tensor& saved = wide ? wide : tensor;
  write_atomically(path, {npy_header(saved.dtype(), saved.shape()), bytes_of(saved)});
}

}  // namespace assay
