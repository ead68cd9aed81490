#include "harness/config/config.hpp"

#include "harness/catalog/catalog.hpp"
#include "harness/catalog/plugins.hpp"
#include "harness/config/accuracy_settings.hpp"
#include "harness/config/given_tensors.hpp"
#include "harness/config/settings.hpp"
#include "harness/config/sizes.hpp"
#include "harness/config/sweep.hpp"
#include "harness/config/tuning_setting.hpp"
#include "harness/judge/problem.hpp"
#include "harness/support/project.hpp"
#include "harness/support/text.hpp"
#include "harness/sweep/edges.hpp"

namespace assay {
namespace {

constexpr std::size_t max_config_bytes = std::size_t{16} << 20;
constexpr std::int64_t default_edge_cases = 64;

std::string read_name(const Node& node) {
  constexpr std::size_t longest = 200;
  std::string name = node.text();
  if (name.size() > longest || std::ranges::any_of(name, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    throw node.complaint(fmt::format("must be at most {} bytes, without control characters", longest));
  }
  return name;
}

/// Everything but the type and the parameters.
Experiment read_common(const Node& node, const TensorScope& scope, Settings inherited) {
  node.allow_only(with_setting_keys(
      {"name", "op", "dtype", "params", "edge_cases", "is_edge_case", "variants", "passes", "inputs", "expect"}));
  Experiment experiment;
  experiment.place = node.place();
  experiment.op = node.at("op").text();
  const Declaration& example = *at_place(node.at("op").place(), [&] { return &example_of(experiment.op); });

  const std::optional<Node> params = node.find("params");
  experiment.from_edge_sweep = params && params->json().is_string();
  if (experiment.from_edge_sweep) {
    if (params->text() != "edges") throw params->complaint("must be an object, a list of objects, or \"edges\"");
    if (node.find("inputs") || node.find("expect")) throw params->complaint("an edge sweep makes its own tensors");
    inherited.timing.enabled = false;
  } else if (const auto count = node.find("edge_cases")) {
    throw count->complaint(R"(applies only with "params": "edges")");
  }

  if (const auto value = node.find("is_edge_case"); value && value->flag()) experiment.from_edge_sweep = true;

  experiment.settings = read_settings(node, inherited);
  require_known_names(node, {&example});
  keep_known_names(experiment.settings, example);
  experiment.passes = example.passes();
  const std::vector<std::string> variants = names_in(example.variants);
  if (const auto value = node.find("name")) experiment.name = read_name(*value);
  if (const auto value = node.find("variants"))
    experiment.variants = read_choices(*value, "variant", variants, variants);
  if (const auto value = node.find("passes")) {
    experiment.passes = read_choices(*value, "pass", example.passes(), names_in(example.passes()));
  }
  if (const auto value = node.find("inputs")) experiment.inputs = read_sources(*value, scope);
  if (const auto value = node.find("expect")) experiment.expect = read_sources(*value, scope);
  return experiment;
}

std::size_t least_cases(const Experiment& experiment) {
  return experiment.passes.size() * experiment.settings.timing.modes.size() *
         std::max<std::size_t>(1, experiment.variants.size());
}

void resolve_at(const Node& node, const std::optional<Node>& params, Experiment& experiment) {
  try {
    resolve(experiment);
  } catch (const ParamError& error) {
    const auto culprit = params ? params->find(error.param) : std::nullopt;
    throw culprit.value_or(node).complaint(error.what());
  }
}

/// A small sample does for the giant edge cases. That of a Python op goes without a gradient that sums over all rows.
void make_affordable(Experiment& edge) {
  edge.settings.reference_elements = std::min(edge.settings.reference_elements, 2 * max_thin_elements);
  if (edge.passes.size() < 2 || !example_of(edge.op).framework_reference) return;
  const auto op = edge.declare();
  if (op->max_elements() > INT32_MAX && op->splits_by_row(Pass::forward) && !op->splits_by_row(Pass::train))
    edge.passes = {Pass::forward};
}

std::vector<Experiment> expand(const Node& node, const TensorScope& scope, const Settings& inherited,
                               double cases_before) {
  if (node.find("problem")) return {read_problem_experiment(node, scope.folder, inherited)};
  const Experiment common = read_common(node, scope, inherited);
  const Declaration& example = example_of(common.op);
  std::vector<DType> dtypes{example.dtypes.front()};
  if (const auto value = node.find("dtype")) dtypes = read_dtypes(*value, example);

  const auto cases_each = static_cast<double>(dtypes.size() * least_cases(common));
  const bool is_sweep = node.find("params") && node.at("params").json().is_string();
  const auto edge_cases = node.find("edge_cases");
  const std::int64_t edge_count = edge_cases ? edge_cases->integer(1) : default_edge_cases;
  require_within_limit(node, cases_before + cases_each * static_cast<double>(is_sweep ? edge_count : 1));
  std::vector<SweepPoint> points(1);
  if (node.find("params") && !is_sweep) points = read_sweep(node.at("params"), example, cases_before, cases_each);

  std::vector<Experiment> experiments;
  for (const DType dtype : dtypes) {
    if (is_sweep) {
      points.clear();
      const Giants giants = dtype == dtypes.front() ? Giants::with : Giants::without;
      for (Params& params : edge_params(common.op, dtype, common.settings.seed, edge_count, giants))
        points.push_back({std::move(params)});
    }
    if (points.empty())
      throw node.complaint(common.op + " accepts none of the edge cases; list its parameters instead");
    for (const SweepPoint& point : points) {
      Experiment& experiment = experiments.emplace_back(common);
      experiment.dtype = dtype;
      experiment.params = point.params;
      resolve_at(node, point.source, experiment);
      if (is_sweep) make_affordable(experiment);
    }
  }
  return experiments;
}

std::vector<Experiment> expand_known(const Node& node, const TensorScope& scope, const Settings& inherited,
                                     double cases_before) {
  try {
    Json known = node.json();
    if (const auto variants = node.find("variants")) {
      known["variants"] = Json::array();
      for (const Node& variant : variants->one_or_more()) {
        if (example_of(node.at("op").text()).find_variant(variant.text())) known["variants"].push_back(variant.json());
      }
    }
    for (const char* key : {"compute", "accumulate"}) {
      if (!known.value(key, Json()).is_object()) continue;
      for (const Node& member : node.at(key).members()) {
        if (member.key() != "*" && !example_of(node.at("op").text()).find_variant(member.key()))
          known[key].erase(member.key());
      }
    }
    return expand(Document(node.place(), &known).root(), scope, inherited, cases_before);
  } catch (const Failure&) {
    return {};  // Its cases come out as new
  }
}

std::string new_label(const Experiment& experiment, std::map<std::string, int>& uses) {
  std::string label = experiment.name.empty() ? experiment.op : experiment.name;
  std::ranges::replace_if(
      label, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  if (label.starts_with('-')) label[0] = '_';
  const int use = ++uses[label];
  return use == 1 ? label : fmt::format("{}.{}", label, use);
}

/// An experiment's own setting replaces the config's.
void apply_tuning(const Node& node, const Path& base, std::optional<TuningSetting>& inherited, bool is_strict,
                  std::vector<Experiment>& sweep) {
  std::optional<TuningSetting> own;
  if (const auto value = node.find("tuning")) own.emplace(*value, base);
  std::optional<TuningSetting>& setting = own ? own : inherited;
  if (!setting) return;
  for (Experiment& experiment : sweep) setting->apply_to(experiment, is_strict);
  if (own && is_strict) own->require_all_used();
}

void load_plugins(const Node& root, const Path& base) {
  const std::optional<Node> plugins = root.find("plugins");
  if (!plugins) return;
  for (const Node& plugin : plugins->elements()) {
    const Path library = path_at(base, plugin.text());
    at_place(plugin.place(), [&] { load_plugin(library); });
  }
}

}  // namespace

void resolve(Experiment& experiment) {
  infer_sizes(experiment);
  const auto op = experiment.declare();
  require_matching_tensors(*op, experiment);
  experiment.params.clear();
  for (const ParamSpec& param : op->params) {
    if (!param.universal || param.value != param.fallback) experiment.params[param.name] = param.value;
  }
}

std::vector<Experiment> read_config(const Node& root, const Path& base, Reading reading) {
  if (const auto version = root.find("version"); version && version->integer(1) > config_version) {
    throw version->complaint(fmt::format("this Assay reads configs up to version {}; use a newer one", config_version));
  }
  root.allow_only(with_setting_keys({"$schema", "version", "plugins", "tensors", "experiments"}));
  const Settings settings = read_settings(root, {});
  const std::vector<Node> nodes = root.at("experiments").elements();
  if (nodes.empty()) throw root.at("experiments").complaint("the list is empty");
  if (reading != Reading::as_baseline) load_plugins(root, base);
  const TensorScope scope = tensor_scope(root, base);
  // What is unknown may be a broken plugin's, whose failure has been reported.
  const bool is_strict = reading != Reading::as_baseline && broken_scripts().empty();
  const bool reads_tuning = reading != Reading::for_tuning;
  std::optional<TuningSetting> tuning;
  if (reads_tuning && root.find("tuning")) tuning.emplace(root.at("tuning"), base);

  std::vector<Experiment> experiments;
  double cases = 0;
  std::map<std::string, int> uses;
  std::vector<const Declaration*> ops;
  for (const Node& node : nodes) {
    std::vector<Experiment> sweep = (is_strict ? expand : expand_known)(node, scope, settings, cases);
    if (sweep.empty()) continue;
    if (reads_tuning) apply_tuning(node, base, tuning, is_strict, sweep);
    const std::string label = new_label(sweep.front(), uses);
    for (Experiment& experiment : sweep) {
      experiment.label = label;
      cases += static_cast<double>(least_cases(experiment));
      experiments.push_back(std::move(experiment));
    }
    if (!experiments.back().problem) ops.push_back(&example_of(experiments.back().op));
  }
  if (is_strict) require_known_names(root, ops);
  if (is_strict && tuning) tuning->require_all_used();
  return experiments;
}

std::vector<Experiment> read_config(const Path& path, Reading reading) {
  const std::string bytes = read_file(path, max_config_bytes);
  if (bytes.size() > max_config_bytes) {
    throw bad_input("{}: larger than the limit of 16 MiB; move inline tensors to files", path.string());
  }
  add_project_of(path);
  const Document document(path.string(), bytes);
  return read_config(document.root(), path.parent_path(), reading);
}

Experiment read_resolved_experiment(const Node& node, const TensorScope& scope) {
  std::vector<Experiment> experiments = expand(node, scope, {}, 0);
  if (experiments.size() != 1) throw node.complaint("must be a single experiment, not a sweep");
  if (const auto tuning = node.find("tuning"))
    TuningSetting(*tuning, scope.folder).apply_to(experiments.front(), false);
  return std::move(experiments.front());
}

Json param_json(const ParamValue& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json params_json(const Params& params) {
  Json json = Json::object();
  for (const auto& [name, value] : params) json[name] = param_json(value);
  return json;
}

Json experiment_json(const Experiment& experiment, const Path& base, const SharedLiterals& shared) {
  Json json = settings_json(experiment.settings);
  json["op"] = experiment.op;
  json["dtype"] = name_of(experiment.dtype);
  json["params"] = params_json(experiment.params);
  json["passes"] = names_in(experiment.passes);
  if (!experiment.name.empty()) json["name"] = experiment.name;
  if (experiment.from_edge_sweep) json["is_edge_case"] = true;
  if (!experiment.variants.empty()) json["variants"] = experiment.variants;
  if (!experiment.tuning.empty()) json["tuning"] = tuning_json(experiment.tuning);
  if (experiment.problem) add_problem_json(*experiment.problem, base, json);
  if (!experiment.inputs.empty()) json["inputs"] = shared.sources_json(experiment.inputs, base);
  if (!experiment.expect.empty()) json["expect"] = shared.sources_json(experiment.expect, base);
  return json;
}

Json config_json(Json experiments, const Path& base) {
  Json json{{"version", config_version}, {"experiments", std::move(experiments)}};
  for (const Path& plugin : loaded_plugin_paths()) json["plugins"].push_back(published_path(base, plugin));
  return json;
}

}  // namespace assay
