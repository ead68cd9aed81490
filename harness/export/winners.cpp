// What `assay tune` found, for a config's `tuning` or for a kernel's own dispatch.

#include "harness/export/winners.hpp"
#include "harness/compare/single_best.hpp"
#include "harness/export/exports.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/report/codec.hpp"
#include "harness/support/document.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

constexpr std::string_view winners_opening = "{\n\"version\": 1,\n\"winners\": [";

Json entry_json(const std::string& card, const CaseRecord& record, const Params& configuration) {
  return {{"card", card},
          {"op", record.op},
          {"dtype", record.dtype},
          {"pass", record.pass},
          {"variant", record.variant},
          {"mode", name_of(record.timing.value().mode)},
          {"configuration", to_json(configuration)}};
}

Json winner_json(const std::string& card, const CaseRecord& record) {
  const Attempt& winner = *record.tuning->winner();
  Json json = entry_json(card, record, winner.configuration);
  json.update({{"params", to_json(record.params)}, {"median_ns", winner.median_ns.value()}, {"ties", Json::array()}});
  for (const Attempt& attempt : record.tuning->attempts) {
    if (attempt.outcome == Attempt::Outcome::tie) json["ties"].push_back(to_json(attempt.configuration));
  }
  return json;
}

bool agree_on(const Json& one, const Json& other, std::initializer_list<const char*> keys) {
  return std::ranges::all_of(keys, [&](const char* key) { return one.value(key, Json()) == other.value(key, Json()); });
}

bool are_for_one_variant(const Json& one, const Json& other) {
  return agree_on(one, other, {"card", "op", "dtype", "pass", "variant", "mode"});
}

class Winners {
 public:
  explicit Winners(const Json& earlier)
      : winners_(earlier.value("winners", Json::array())), singles_(earlier.value("single", Json::array())) {}

  /// A winner that has been searched for again and failed is no longer known to be right.
  void drop_if_failed(const std::string& card, const CaseRecord& record) {
    if (!record.tuning || record.exit() != Exit::wrong) return;
    const Json failed{{"card", card},        {"op", record.op},           {"dtype", record.dtype},
                      {"pass", record.pass}, {"variant", record.variant}, {"params", to_json(record.params)}};
    const auto is_for_variant = [&](const Json& each) {
      return agree_on(each, failed, {"card", "op", "dtype", "pass", "variant"});
    };
    std::erase_if(winners_,
                  [&](const Json& each) { return is_for_variant(each) && agree_on(each, failed, {"params"}); });
    std::erase_if(singles_, is_for_variant);
  }

  void add(const std::string& card, const TunedShapes& shapes) {
    for (const CaseRecord* record : shapes) {
      const Json winner = winner_json(card, *record);
      const auto same = std::ranges::find_if(winners_, [&](const Json& each) {
        return are_for_one_variant(each, winner) && agree_on(each, winner, {"params"});
      });
      (same != winners_.end() ? *same : winners_.emplace_back()) = winner;
    }
    replace_single(card, shapes);
  }

  [[nodiscard]] bool empty() const { return winners_.empty(); }

  [[nodiscard]] std::string text() {
    // The first entry that applies counts, so one that a user wrote for any card or shape comes last.
    std::ranges::stable_partition(winners_,
                                  [](const Json& each) { return each.contains("card") && each.contains("params"); });
    const auto lines = [](const std::vector<Json>& entries) {
      std::vector<std::string> texts;
      std::ranges::transform(entries, std::back_inserter(texts), [](const Json& entry) { return json_text(entry); });
      return join(texts, ",\n");
    };
    return fmt::format("{}\n{}\n],\n\"single\": [\n{}\n]\n}}\n", winners_opening, lines(winners_), lines(singles_));
  }

 private:
  /// An earlier one has passed on more shapes than these, if the file holds others. It stays unless it has failed here.
  void replace_single(const std::string& card, const TunedShapes& shapes) {
    Json json = entry_json(card, *shapes.front(), {});
    const auto is_for_variant = [&](const Json& each) { return are_for_one_variant(each, json); };
    const bool has_other_shapes = std::ranges::count_if(winners_, is_for_variant) > std::ssize(shapes);
    std::erase_if(singles_, [&](const Json& earlier) {
      const auto fails_on = [&](const CaseRecord* shape) {
        return std::ranges::any_of(shape->tuning->attempts, [&](const Attempt& attempt) {
          return attempt.outcome == Attempt::Outcome::failed &&
                 to_json(attempt.configuration) == earlier.value("configuration", Json());
        });
      };
      return is_for_variant(earlier) && (!has_other_shapes || std::ranges::any_of(shapes, fails_on));
    });
    const std::optional<SingleConfiguration> single = best_single(shapes);
    if (!single || std::ranges::any_of(singles_, is_for_variant)) return;
    json.update({{"configuration", to_json(single->configuration)},
                 {"shapes", shapes.size()},
                 {"worst_loss", single->worst_loss},
                 {"worst_params", to_json(single->worst_case->params)}});
    singles_.push_back(std::move(json));
  }

  std::vector<Json> winners_, singles_;
};

Winners winners_of(const Reports& reports, const Json& earlier) {
  std::map<std::string, std::vector<const CaseRecord*>> by_card;
  for (const Report& report : reports) {
    for (const CaseRecord& record : report.cases) by_card[report.environment.device.name].push_back(&record);
  }
  Winners winners(earlier);
  for (const auto& [card, cases] : by_card) {
    for (const CaseRecord* record : cases) winners.drop_if_failed(card, *record);
    for (const TunedShapes& shapes : tuned_shapes(cases)) winners.add(card, shapes);
  }
  return winners;
}

std::string as_winners(const Reports& reports, const CompareOptions& /*options*/) {
  Winners winners = winners_of(reports, Json::object());
  if (winners.empty()) throw bad_input("no case has a winner; the reports of `assay tune` hold those");
  return winners.text();
}

/// A checkout may have given it other line ends, or a formatter other spaces.
bool is_winners(std::string_view file) {
  const auto without_spaces = [](std::string text) {
    std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
    return text;
  };
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  return without_spaces(std::string(file.substr(0, 256))).starts_with(without_spaces(std::string(winners_opening)));
}

}  // namespace

Json winners_in(const Path& file) {
  require_replaceable(file, FileKind::winners);
  if (is_stream(file) || !std::filesystem::exists(file) || !is_winners(MappedFile(file).bytes())) return Json::object();
  const Document document(file.string(), read_file(file));
  for (const char* list : {"winners", "single"}) {
    if (const std::optional<Node> entries = document.root().find(list)) {
      for (const Node& entry : entries->elements()) std::ignore = entry.members();
    }
  }
  return document.root().json();
}

void update_winners(const Path& file, const Reports& reports) {
  const FileLock lock(file, FileLock::Waiting::yes);
  const Json earlier = winners_in(file);
  Winners winners = winners_of(reports, earlier);
  if (!winners.empty() || !earlier.empty()) write_atomically(file, {winners.text()});
}

ExportFormat winners_format() { return {"winners", as_winners, is_winners}; }

}  // namespace assay
