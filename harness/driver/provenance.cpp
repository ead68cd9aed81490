#include "harness/driver/provenance.hpp"

#include "harness/catalog/plugins.hpp"
#include "harness/config/config.hpp"
#include "harness/report/build_info.hpp"
#include "harness/report/codec.hpp"
#include "harness/report/relocation.hpp"
#include "harness/support/project.hpp"

namespace assay {
namespace {

/// Quick enough for a large program, but only ever compared with another from the same function.
std::uint64_t quick_hash(const FileVersion& file) {
  return std::hash<std::string_view>()(MappedFile(file.location()).bytes());
}

std::string libraries_hash(const Plugin& plugin) {
  constexpr std::uintmax_t max_hashed_bytes = 64 << 20;  // Larger ones are vendors', and reading them takes seconds
  std::uint64_t hash = 0;
  for (const FileVersion& library : plugin.libraries) {
    const std::uintmax_t bytes = std::filesystem::file_size(library.location());
    hash = combine_keys(hash, bytes <= max_hashed_bytes ? quick_hash(library) : bytes);
  }
  return plugin.libraries.empty() ? "" : hash_text(hash);
}

}  // namespace

Software this_software() {
  const BuildInfo build = build_info();
  Software software{.assay = build.version,
                    .revision = build.revision,
                    .dirty = build.dirty,
                    .program_hash = hash_text(quick_hash(pinned_program())),
                    .compiler = build.compiler,
                    .flags = without_outer_folders(build.flags),
                    .cuda_compiler = build.cuda_compiler,
                    .cuda_flags = without_outer_folders(build.cuda_flags)};
  for (const Plugin& plugin : loaded_plugins()) {
    software.plugins.push_back({.file = Path(plugin.file.path).filename(),
                                .hash = hash_text(stream_key(0, MappedFile(plugin.file.location()).bytes())),
                                .libraries_hash = libraries_hash(plugin)});
  }
  return software;
}

StoredConfig stored_config(const std::vector<Experiment>& experiments, const Path& folder) {
  const SharedLiterals shared(experiments);
  Json head = config_json(Json::array(), folder);
  if (Json tensors = shared.json(); !tensors.empty()) head["tensors"] = std::move(tensors);
  auto config = from_json<StoredConfig>(head);
  for (const Experiment& experiment : experiments) {
    config.experiments.push_back(from_json<StoredExperiment>(experiment_json(experiment, folder, shared)));
    relocate_files(config.experiments.back(), folder, folder);
  }
  return config;
}

ShardInfo shard_info(const Plan& suite, Shard shard) {
  std::uint64_t ids = 0;
  std::uint64_t seeds = 0;
  for (const Case& planned : suite.cases) {
    ids = stream_key(ids, planned.id);
    seeds = combine_keys(seeds, suite.experiments[planned.experiment].settings.seed);
  }
  return {.index = shard.index, .count = shard.count, .suite = hash_text(ids), .seeds = hash_text(seeds)};
}

Experiment experiment_to_replay(const Report& report, const CaseRecord& record) {
  const StoredExperiment* experiment = report.experiment_of(record);
  if (experiment == nullptr) throw bad_input("{}: the report embeds no config", report.file.string());
  const StoredConfig& config = *report.config;
  const Path folder = report.file.parent_path();
  for (std::size_t index = 0, count = loaded_plugins().empty() ? config.plugins.size() : 0; index < count; ++index) {
    if (record.plugins && std::ranges::count(*record.plugins, index) == 0) continue;
    at_place(report.file.string(), [&] { load_plugin(path_at(folder, config.plugins[index])); });
  }
  const Json alone = to_json(StoredConfig{.tensors = config.tensors, .experiments = {*experiment}});
  const Document document(report.file.string() + ": config", &alone);
  Experiment resolved = read_resolved_experiment(document.root().at("experiments").elements().front(),
                                                 tensor_scope(document.root(), folder));
  if (!record.configuration.empty())
    resolved.tuning = {{.variant = record.variant, .configuration = record.configuration}};
  return resolved;
}

}  // namespace assay
