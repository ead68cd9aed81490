// The safetensors format: the length of a JSON header, the header, then every tensor's bytes.

#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/json.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

void parse_type(const std::string& name, StoredTensor& stored) {
  const auto found = std::ranges::find(element_types(), name, &ElementType::safetensors_code);
  if (found == element_types().end() || name.empty()) throw bad_input("the element type {} isn't supported", name);
  stored.type = &*found;
}

Shape sizes_in(const Json& entry, const char* field) {
  const auto is_size = [](const Json& value) { return value.is_number_unsigned() && value.get<std::int64_t>() >= 0; };
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
    throw bad_input("the header's \"{}\" is not a list of sizes", field);
  }
  return list->get<Shape>();
}

}  // namespace

StoredTensor parse_safetensors(std::string_view file, const std::string& key) {
  std::uint64_t header_bytes = 0;
  if (file.size() >= sizeof header_bytes) std::memcpy(&header_bytes, file.data(), sizeof header_bytes);
  if (file.size() > sizeof header_bytes && file[sizeof header_bytes] != '{') {
    throw bad_input("not a safetensors file: it has no JSON header");
  }
  if (file.size() < sizeof header_bytes || file.size() - sizeof header_bytes < header_bytes) {
    throw bad_input("truncated: the file ends in its header, at byte {}", file.size());
  }
  Json header = Json::parse(file.substr(sizeof header_bytes, header_bytes), nullptr, false);
  if (!header.is_object()) throw bad_input("not a safetensors file: its header is not valid JSON");
  header.erase("__metadata__");
  if (!header.contains(key)) {
    std::vector<std::string> keys;
    for (const auto& entry : header.items()) keys.push_back(entry.key());
    throw bad_input("{}", unknown_name("tensor", key, keys));
  }

  const Json& entry = header[key];
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) throw bad_input("the header gives no \"dtype\"");
  StoredTensor stored;
  parse_type(entry["dtype"], stored);
  stored.shape = sizes_in(entry, "shape");
  const Shape offsets = sizes_in(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[1] - offsets[0] != static_cast<std::int64_t>(stored.needed_bytes())) {
    throw bad_input("the header's \"data_offsets\" don't span the {} bytes of shape {}", stored.needed_bytes(),
                    shape_phrase(stored.shape));
  }
  const std::string_view data = file.substr(sizeof header_bytes + header_bytes);
  if (static_cast<std::size_t>(offsets[1]) > data.size()) {
    throw bad_input("truncated: the tensor ends at byte {} of the data, but the file has {}", offsets[1], data.size());
  }
  stored.bytes = data.substr(offsets[0], stored.needed_bytes());
  return stored;
}

}  // namespace assay
