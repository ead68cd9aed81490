#include "harness/tools/locate.hpp"

#include <glob.h>
#include <unistd.h>

#include <sstream>

#include "harness/support/failure.hpp"

namespace assay {

std::optional<Path> find_tool(const std::string& name) {
  const auto variable = [](const char* key) {
    return std::string(std::getenv(key) != nullptr ? std::getenv(key) : "");
  };
  std::istringstream folders(variable("PATH") + ":" + variable("CUDA_HOME") + "/bin:/usr/local/cuda/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    Path candidate = Path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0 && !is_directory(candidate)) return candidate;
  }
  std::optional<Path> newest;
  glob_t found{};
  const std::string pattern = "/opt/nvidia/nsight-*/*/{,bin/,host/target-linux-*/}" + name;
  if (glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) == 0) newest = found.gl_pathv[found.gl_pathc - 1];
  globfree(&found);
  return newest;
}

std::string where_to_get(const std::string& name) {
  std::string product = "the CUDA Toolkit";
  if (name == "ncu") product = "Nsight Compute";
  if (name == "nsys") product = "Nsight Systems";
  return fmt::format("install {} and put the folder that holds {} on PATH", product, name);
}

Path require_tool(const std::string& name) {
  if (const auto found = find_tool(name)) return *found;
  throw machine_limit("{} was not found; {}", name, where_to_get(name));
}

}  // namespace assay
