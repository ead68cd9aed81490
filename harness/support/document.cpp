#include "harness/support/document.hpp"

#include "harness/support/hash.hpp"
#include "harness/support/json_text.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string key_step(const std::string& key) { return "." + key; }
std::string index_step(std::size_t index) { return fmt::format("[{}]", index); }

/// Tells how far the parser has read, which its events don't.
struct CountingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  std::string_view::iterator next;
  Document::Position* position;

  reference operator*() const { return *next; }
  bool operator==(const CountingIterator& other) const { return next == other.next; }
  CountingIterator& operator++() {
    *position = *next++ == '\n' ? Document::Position{position->line + 1, 1}
                                : Document::Position{position->line, position->column + 1};
    return *this;
  }
};

/// A pass over the text that notes where keys and objects are, and refuses what the parser proper would let by.
class Survey : public nlohmann::json_sax<Json> {
 public:
  Survey(const std::string& name, Document::Positions& positions) : name_(name), positions_(positions) {}

  void run(std::string_view text) {
    Json::sax_parse(CountingIterator{text.begin(), &here_}, CountingIterator{text.end(), &here_}, this,
                    Json::input_format_t::json, true, true);
  }

  bool null() override { return scalar(); }
  bool boolean(bool /*value*/) override { return scalar(); }
  bool number_integer(number_integer_t /*value*/) override { return scalar(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return scalar(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return scalar(); }
  bool string(string_t& /*value*/) override { return scalar(); }
  bool binary(binary_t& /*value*/) override { return scalar(); }
  bool start_array(std::size_t /*size*/) override { return open(true); }
  bool start_object(std::size_t /*size*/) override { return open(false); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(string_t& key) override {
    levels_.back().member = stream_key(levels_.back().hash, key_step(key));
    const auto [earlier, added] = positions_.try_emplace(levels_.back().member, back_by(key.size() + 2));
    if (!added) {
      throw complaint(key.size() + 2,
                      fmt::format("the key \"{}\" is repeated from line {}", key, earlier->second.line));
    }
    return true;
  }

  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/, const Json::exception& error) override {
    std::string_view cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);
    throw complaint(1, fmt::format("not valid JSON: {}", cause.substr(0, 200)));
  }

 private:
  struct Level {
    std::uint64_t hash;
    bool is_array;
    std::size_t elements = 0;
    std::uint64_t member = 0;
  };

  [[nodiscard]] Document::Position back_by(std::size_t letters) const {
    return {here_.line, here_.column > letters ? here_.column - letters : 1};
  }

  [[nodiscard]] Failure complaint(std::size_t letters_back, const std::string& text) const {
    return bad_input("{}:{}:{}: {}", name_, here_.line, back_by(letters_back).column, text);
  }

  bool scalar() {
    if (!levels_.empty()) ++levels_.back().elements;
    return true;
  }

  bool open(bool is_array) {
    if (levels_.size() == max_nesting) {
      throw complaint(1, fmt::format("nesting is deeper than the limit of {}", max_nesting));
    }
    std::uint64_t hash = 0;
    if (!levels_.empty()) {
      Level& parent = levels_.back();
      hash = parent.is_array ? stream_key(parent.hash, index_step(parent.elements++)) : parent.member;
    }
    if (!is_array) positions_.try_emplace(hash, back_by(1));
    levels_.push_back({hash, is_array});
    return true;
  }

  bool close() {
    levels_.pop_back();
    return true;
  }

  const std::string& name_;
  Document::Positions& positions_;
  Document::Position here_;
  std::vector<Level> levels_;
};

}  // namespace

Document::Document(std::string name, std::string_view bytes) : name_(std::move(name)) {
  const std::string text = parsable_text(name_, std::string(bytes));
  Survey(name_, positions_).run(text);
  parsed_ = Json::parse(text, nullptr, true, true);
}

Node Document::root() const { return {this, root_}; }

std::string Node::place() const {
  std::string place = document_->name_;
  if (position_) place += fmt::format(":{}:{}", position_->line, position_->column);
  return path_.empty() ? place : place + ": " + path_.substr(path_[0] == '.' ? 1 : 0, 200);
}

Node Node::child(const Json& value, const std::string& step) const {
  Node node(document_, &value);
  node.path_ = path_ + step;
  node.hash_ = stream_key(hash_, step);
  const auto found = document_->positions_.find(node.hash_);
  node.position_ = found != document_->positions_.end() ? found->second : position_;
  return node;
}

Node Node::member(const std::string& key, const Json& value) const {
  Node node = child(value, key_step(key));
  node.key_ = key;
  return node;
}

void Node::require(bool holds, std::string_view kind) const {
  if (!holds) throw complaint(wrong_kind(*value_, kind));
}

std::vector<Node> Node::members() const {
  require(value_->is_object(), "an object");
  std::vector<Node> nodes;
  for (const auto& entry : value_->items()) nodes.push_back(member(entry.key(), entry.value()));
  return nodes;
}

void Node::allow_only(const std::vector<std::string>& keys) const {
  for (const Node& node : members()) {
    if (std::ranges::find(keys, node.key_) == keys.end()) throw node.complaint(unknown_name("key", node.key_, keys));
  }
}

std::optional<Node> Node::find(const std::string& key) const {
  require(value_->is_object(), "an object");
  const auto found = value_->find(key);
  return found == value_->end() ? std::nullopt : std::optional(member(key, *found));
}

Node Node::at(const std::string& key) const {
  const std::optional<Node> found = find(key);
  if (!found) throw complaint(fmt::format("the key \"{}\" is missing", key));
  return *found;
}

std::vector<Node> Node::elements() const {
  require(value_->is_array(), "a list");
  std::vector<Node> nodes;
  for (const Json& element : *value_) nodes.push_back(child(element, index_step(nodes.size())));
  return nodes;
}

std::vector<Node> Node::one_or_more() const {
  if (!value_->is_array()) return {*this};
  if (value_->empty()) throw complaint("the list is empty");
  return elements();
}

std::string Node::text() const {
  require(value_->is_string(), "a string");
  return value_->get<std::string>();
}

bool Node::flag() const {
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double Node::real(double least, double most) const {
  require(value_->is_number(), "a number");
  const auto value = value_->get<double>();
  require(value >= least, fmt::format("at least {}", least));
  require(value <= most, fmt::format("at most {}", most));
  return value;
}

std::int64_t Node::integer(std::int64_t least, std::int64_t most) const {
  require(is_integer(*value_), "an integer");
  const auto value = value_->get<std::int64_t>();
  require(value <= most && (value >= 0 || !value_->is_number_unsigned()), fmt::format("at most {}", most));
  require(value >= least, fmt::format("at least {}", least));
  return value;
}

std::size_t Node::choice(std::string_view what, const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, text());
  if (found == choices.end()) throw complaint(unknown_name(what, text(), choices));
  return found - choices.begin();
}

}  // namespace assay
