#pragma once

#include <map>

#include "harness/config/document.hpp"

namespace assay {

/// A stored report, with every field that the program relies on checked.
class Report {
 public:
  explicit Report(const Path& path) : Report(path.string(), read_file(path)) {}
  Report(const std::string& name, std::string_view bytes);

  [[nodiscard]] Node root() const { return document_.root(); }
  [[nodiscard]] const std::vector<Node>& cases() const { return cases_; }

  /// The resolved experiment that a case came from.
  [[nodiscard]] const Node& experiment_of(const Node& entry) const;

 private:
  Document document_;
  std::vector<Node> cases_;
  std::vector<Node> experiments_;
};

/// The first of `hashes` that a case's entry records differently.
std::optional<std::string> changed_tensor(const Json& entry, const std::map<std::string, std::string>& hashes);

}  // namespace assay
