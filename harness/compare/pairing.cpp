#include "harness/compare/pairing.hpp"

#include <algorithm>
#include <unordered_map>

namespace assay {
namespace {

std::string_view id_without_mode(const CaseRecord& record) {
  const std::string_view id = record.id;
  const std::size_t colon = id.rfind(':');
  const bool has_mode = colon != std::string_view::npos && id.substr(0, colon).ends_with(":" + record.variant) &&
                        std::ranges::count(names_of(Mode{}), id.substr(colon + 1)) > 0;
  return has_mode ? id.substr(0, colon) : id;
}

std::string value_text(const ParamValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

/// An id leaves out parameters that are at their defaults, which can differ between builds. This spells out those that
/// the op has in both reports, so that a parameter which one build lacks doesn't keep the others from matching.
class ResolvedKeys {
 public:
  ResolvedKeys(const Report& baseline, const Report& candidate) {
    for (const CaseRecord& record : baseline.cases) note(record, 1);
    for (const CaseRecord& record : candidate.cases) note(record, 2);
  }

  [[nodiscard]] std::string operator()(const CaseRecord& record) const {
    std::string key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", record.name, record.op, record.dtype, record.pass,
                                  record.variant, record.id.substr(id_without_mode(record).size()));
    const auto& sides = sides_.at(record.op);
    for (const auto& [name, value] : record.params) {
      const bool in_id = record.id.find(":" + name + "=") != std::string::npos;
      if (in_id || sides.at(name) == 3) key += fmt::format("\n{}={}", name, value_text(value));
    }
    return key;
  }

 private:
  void note(const CaseRecord& record, int side) {
    auto& sides = sides_[record.op];
    for (const auto& param : record.params) sides[param.first] |= side;
  }

  std::unordered_map<std::string, std::unordered_map<std::string, int>> sides_;  ///< By op and parameter
};

template <class Key>
void match_by(const Key& key, std::vector<CasePair>& pairs, std::vector<const CaseRecord*>& unmatched) {
  if (unmatched.empty()) return;
  std::unordered_map<std::string, CasePair*> waiting;
  for (CasePair& pair : pairs) {
    if (!pair.candidate) waiting.emplace(key(*pair.baseline), &pair);
  }
  std::erase_if(unmatched, [&](const CaseRecord* record) {
    const auto match = waiting.extract(std::string(key(*record)));
    if (match) match.mapped()->candidate = record;
    return !match.empty();
  });
}

}  // namespace

std::optional<std::string> changed_param(const CaseRecord& first, const CaseRecord& second) {
  for (const auto& [name, value] : first.params) {
    const auto other = second.params.find(name);
    if (other == second.params.end() || other->second == value) continue;
    const std::string before = value_text(value);
    const std::string after = value_text(other->second);
    if (before != after) return fmt::format("{} is {}, then {}", name, before, after);
  }
  return std::nullopt;
}

std::vector<CasePair> pair_up(const Report& baseline, const Report& candidate) {
  std::vector<CasePair> pairs;
  std::unordered_map<std::string_view, std::size_t> by_id;
  for (const CaseRecord& record : baseline.cases) {
    by_id.emplace(record.id, pairs.size());
    pairs.push_back({&record});
  }
  std::vector<const CaseRecord*> unmatched;
  for (const CaseRecord& record : candidate.cases) {
    const auto found = by_id.find(record.id);
    if (found != by_id.end() && !changed_param(*pairs[found->second].baseline, record)) {
      pairs[found->second].candidate = &record;
    } else {
      unmatched.push_back(&record);
    }
  }
  if (!unmatched.empty()) match_by(ResolvedKeys(baseline, candidate), pairs, unmatched);
  // What is left is paired so that the comparison can name the difference: a default, or the timing mode.
  match_by([](const CaseRecord& record) { return record.id; }, pairs, unmatched);
  match_by(id_without_mode, pairs, unmatched);
  for (const CaseRecord* record : unmatched) pairs.push_back({nullptr, record});

  const auto never_ran = [](const CaseRecord* record) { return !record || record->skipped(); };
  std::erase_if(pairs, [&](const CasePair& pair) { return never_ran(pair.baseline) && never_ran(pair.candidate); });
  return pairs;
}

}  // namespace assay
