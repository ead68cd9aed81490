#include "harness/catalog/plugin_scope.hpp"
#include "harness/support/floating_point_mode.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <iostream>

namespace assay {
namespace {

std::array<char, PATH_MAX> last_plugin{};

void flush_standard_output() {
  std::cout.flush();
  std::fflush(stdout);
}

}  // namespace

PluginScope::PluginScope(const FileVersion& plugin) {
  std::ignore = plugin.location();
  std::snprintf(last_plugin.data(), last_plugin.size(), "%s", plugin.path.c_str());
  flush_standard_output();
  standard_output_ = Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

PluginScope::~PluginScope() {
  reset_floating_point_mode();
  flush_standard_output();
  dup2(standard_output_.get(), STDOUT_FILENO);
}

const char* PluginScope::last_entered() { return last_plugin.data(); }

}  // namespace assay
