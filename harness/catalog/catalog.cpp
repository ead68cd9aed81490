#include "harness/catalog/catalog.hpp"

#include "harness/catalog/plugin_scope.hpp"
#include "harness/catalog/plugins.hpp"
#include "harness/catalog/reference_call.hpp"
#include "harness/catalog/universal_params.hpp"
#include "harness/core/registrations.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

struct Declarer {
  std::function<void(Declaration&)> declare;
  std::optional<FileVersion> plugin;  ///< Absent for a built-in op

  void operator()(Declaration& op) const {
    std::optional<PluginScope> scope;
    if (plugin) scope.emplace(*plugin);
    declare(op);
  }
};

struct Entry {
  std::vector<Declarer> declarations;  ///< The op's own, then those that extend it
  std::shared_ptr<const Declaration> example;
};

using Entries = std::map<std::string, Entry>;

void adopt(std::vector<Registration> registrations, const std::optional<FileVersion>& plugin, Entries& entries) {
  std::ranges::stable_sort(registrations, {}, &Registration::extends);
  for (const Registration& added : registrations) {
    if (added.api_version != ASSAY_API_VERSION) {
      throw bad_input("built for plugin API version {}, but this is version {}; rebuild it against this Assay",
                      added.api_version, ASSAY_API_VERSION);
    }
    if (added.extends && !entries.contains(added.op))
      throw bad_input("it extends \"{}\", which no op is named", added.op);
    if (!added.extends && entries.contains(added.op)) {
      throw bad_input("an op is already named \"{}\"; add a variant to it with ASSAY_EXTEND_OP or assay.extend",
                      added.op);
    }
    entries[added.op].declarations.push_back({added.declare, plugin});
    entries[added.op].example.reset();
  }
}

Entries& entries() {
  static Entries known = [] {
    Entries built_in;
    adopt(take_registrations(), std::nullopt, built_in);
    return built_in;
  }();
  return known;
}

Entry& entry_of(const std::string& op) {
  const auto found = entries().find(op);
  if (found == entries().end()) throw bad_input("{}", unknown_name("op", op, op_names()));
  return found->second;
}

void require_whole(const Declaration& op) {
  if (!op.reference) throw std::logic_error("it has no reference");
  if (op.dtypes.empty()) throw std::logic_error("it accepts no dtype");
  if (op.outputs(Pass::forward).empty()) throw std::logic_error("it has no output");
  for (const VariantSpec& variant : op.variants) {
    if (!variant.forward) throw std::logic_error("the variant " + variant.name + " has no forward hook");
  }
}

}  // namespace

void adopt_registrations(const FileVersion& plugin) {
  const std::vector<Registration> registrations = take_registrations();
  if (registrations.empty())
    throw bad_input("it holds no {}",
                    is_script(plugin.path) ? "assay.op or assay.extend" : "ASSAY_OP or ASSAY_EXTEND_OP");
  Entries before = entries();
  try {
    adopt(registrations, plugin, entries());
    for (const Registration& added : registrations) example_of(added.op);
  } catch (...) {
    entries() = std::move(before);
    throw;
  }
}

void with_temporary_op(const std::string& op, std::function<void(Declaration&)> declare,
                       const std::function<void()>& body) {
  const auto restore = [&op](Entries::node_type* hidden) {
    entries().erase(op);
    entries().insert(std::move(*hidden));
  };
  Entries::node_type hidden = entries().extract(op);
  const std::unique_ptr<Entries::node_type, decltype(restore)> restorer(&hidden, restore);
  entries()[op].declarations.push_back({[declare = std::move(declare)](Declaration& declaration) {
    declaration.is_temporary = true;
    declare(declaration);
  }});
  body();
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries())
    if (!name.starts_with('_') || entry.declarations.front().plugin) names.push_back(name);
  return names;
}

std::unique_ptr<const Declaration> declare(const std::string& op, DeclarationRequest request) {
  const Entry& entry = entry_of(op);
  auto declaration = std::make_unique<Declaration>();
  declaration->name = op;
  declaration->request = std::move(request);
  try {
    for (const Declarer& run : entry.declarations) run(*declaration);
    add_universal_params(*declaration);
    require_whole(*declaration);
  } catch (const ParamError&) {
    throw;
  } catch (const Failure&) {
    throw;
  } catch (const std::exception& error) {
    throw bad_input("the declaration of {} is faulty: {}", op, error.what());
  }
  declaration->variants.push_back(cpu_variant(*declaration));
  return declaration;
}

const Declaration& example_of(const std::string& op) {
  Entry& entry = entry_of(op);
  try {
    if (!entry.example) entry.example = declare(op, {});
  } catch (const ParamError& error) {
    throw bad_input("{} refuses its own defaults: {}", op, error.what());
  }
  return *entry.example;
}

}  // namespace assay
