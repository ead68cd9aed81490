#include "harness/gate/own_winners.hpp"

#include "harness/support/document.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

Json json_in(const Path& file) { return Document(file.string(), read_file(file)).root().json(); }

/// The config and its experiments, each of which may have a `tuning`, by a name that they keep from commit to commit.
std::map<std::string, Json*> holders_in(Json& config) {
  std::map<std::string, Json*> holders;
  if (!config.is_object()) return holders;
  holders[""] = &config;
  std::map<std::string, int> uses;
  for (Json& experiment : config["experiments"]) {
    if (!experiment.is_object()) continue;
    const std::string name = json_text({experiment.value("name", Json()), experiment.value("op", Json())});
    holders[name + std::to_string(++uses[name])] = &experiment;
  }
  return holders;
}

void take_tuning_from(Json older, Json& config) {
  const std::map<std::string, Json*> sources = holders_in(older);
  for (const auto& [name, holder] : holders_in(config)) {
    holder->erase("tuning");
    if (sources.contains(name) && sources.at(name)->contains("tuning"))
      (*holder)["tuning"] = sources.at(name)->at("tuning");
  }
}

/// Nothing if the baseline has none, and so runs its defaults.
std::optional<Path> own_version_of(const Path& winners, const Baseline& baseline) {
  const std::optional<Checkouts>& checkouts = baseline.checkouts;
  if (baseline.winners) return baseline.winners;
  if (!baseline.has_own_code || !baseline.is_one_sides(winners) || (checkouts && checkouts->is_baselines(winners)))
    return winners;
  std::optional<Path> own = checkouts ? checkouts->counterpart_of(winners) : std::nullopt;
  if (own || baseline.has_whole_checkout) return own;
  throw bad_input(
      "both sides would run the candidate's winners, {0}; give the older file in another --baseline, or say --shared "
      "{0}",
      winners.string());
}

/// The copy lies in another folder.
void make_tensor_paths_absolute(Json& holder, const Path& folder) {
  for (const char* key : {"tensors", "inputs", "expect"}) {
    if (!holder.contains(key)) continue;
    for (Json& source : holder[key]) {
      if (source.is_string() && !special_number(source)) source = (folder / source.get<std::string>()).string();
    }
  }
}

}  // namespace

Path with_baselines_tuning(const Path& config, const Baseline& baseline, const Path& copy) {
  Json json = json_in(config);
  const auto has_tuning = [&] {
    return std::ranges::any_of(holders_in(json), [](const auto& each) { return each.second->contains("tuning"); });
  };
  const bool candidate_has_tuning = has_tuning();
  const std::optional<Path> older = baseline.checkouts ? baseline.checkouts->counterpart_of(config) : std::nullopt;
  if (older) take_tuning_from(json_in(*older), json);
  if (!candidate_has_tuning && !has_tuning()) return config;

  for (const auto& [name, holder] : holders_in(json)) {
    make_tensor_paths_absolute(*holder, config.parent_path());
    if (!holder->value("tuning", Json()).is_string()) continue;
    const Path named = resolved(older.value_or(config).parent_path() / holder->at("tuning").get<std::string>());
    holder->erase("tuning");
    if (const std::optional<Path> own = own_version_of(named, baseline)) (*holder)["tuning"] = own->string();
  }
  write_atomically(copy, {json_text(json)});
  return copy;
}

}  // namespace assay
