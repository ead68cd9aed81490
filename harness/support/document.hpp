#pragma once

#include <optional>
#include <unordered_map>

#include "harness/support/failure.hpp"
#include "harness/support/files.hpp"
#include "harness/support/json.hpp"

namespace assay {

inline constexpr std::size_t max_nesting = 64;

class Node;

/// JSON that remembers where each key stood, so that every complaint can name file, line and column.
class Document {
 public:
  /// Accepts comments, trailing commas, a byte-order mark and UTF-16. Refuses repeated keys and deep nesting.
  Document(std::string name, std::string_view bytes);
  Document(std::string name, const Json* borrowed) : name_(std::move(name)), root_(borrowed) {}
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document() = default;

  [[nodiscard]] Node root() const;

  struct Position {
    std::size_t line = 1;
    std::size_t column = 1;
  };
  using Positions = std::unordered_map<std::uint64_t, Position>;  ///< By a hash of the path

 private:
  friend class Node;
  std::string name_;
  Json parsed_;
  const Json* root_ = &parsed_;
  Positions positions_;
};

/// A value within a document. Each reader throws a `Failure` that names the place if the value is of another kind.
class Node {
 public:
  [[nodiscard]] const Json& json() const { return *value_; }
  [[nodiscard]] const std::string& key() const { return key_; }

  /// "file:line:column: experiments[0].op"
  [[nodiscard]] std::string place() const;
  [[nodiscard]] Failure complaint(const std::string& text) const { return bad_input("{}: {}", place(), text); }

  [[nodiscard]] std::vector<Node> members() const;
  void allow_only(const std::vector<std::string>& keys) const;
  [[nodiscard]] std::optional<Node> find(const std::string& key) const;
  [[nodiscard]] Node at(const std::string& key) const;

  [[nodiscard]] std::vector<Node> elements() const;
  /// The elements of a list that isn't empty, or else the value itself.
  [[nodiscard]] std::vector<Node> one_or_more() const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] double real(double least = -1e308, double most = 1e308) const;
  [[nodiscard]] std::int64_t integer(std::int64_t least = INT64_MIN, std::int64_t most = INT64_MAX) const;
  /// The position of this string among `choices`, which are each a `what`.
  [[nodiscard]] std::size_t choice(std::string_view what, const std::vector<std::string>& choices) const;

 private:
  friend class Document;
  Node(const Document* document, const Json* value) : document_(document), value_(value) {}
  [[nodiscard]] Node child(const Json& value, const std::string& step) const;
  [[nodiscard]] Node member(const std::string& key, const Json& value) const;
  void require(bool holds, std::string_view kind) const;

  const Document* document_;
  const Json* value_;
  std::string path_;
  std::string key_;
  std::uint64_t hash_ = 0;
  std::optional<Document::Position> position_;
};

}  // namespace assay
