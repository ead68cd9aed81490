#include "harness/report/relocation.hpp"

#include <utility>
#include "harness/data/tensor_source.hpp"
#include "harness/support/json.hpp"
#include "harness/support/project.hpp"

namespace assay {

void relocate_files(StoredExperiment& experiment, const Path& from, const Path& to) {
  for (std::string* file : {&experiment.problem, &experiment.workloads}) {
    if (!file->empty()) *file = relocated(*file, from, to);
  }
  for (auto& solution : experiment.solutions) solution.second = relocated(solution.second, from, to);
  for (auto* tensors : {&experiment.inputs, &experiment.expect}) {
    for (auto& [name, source] : *tensors) {
      if (!source.text.starts_with('"') || source.text.find('.') == std::string::npos) continue;
      const auto text = Json::parse(source.text).get<std::string>();
      const std::size_t end = file_name_length(text);
      source.text = json_text(relocated(text.substr(0, end), from, to) + text.substr(end));
    }
  }
}

void relocate_files(LoadedCode& code, const Path& from, const Path& to) {
  for (LoadedCode::Fingerprints* files : {&code.files, &code.installed}) {
    for (auto& [path, fingerprint] : std::exchange(*files, {})) (*files)[relocated(path, from, to)] = fingerprint;
  }
}

}  // namespace assay
