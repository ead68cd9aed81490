#include "harness/cli/selection.hpp"
#include "harness/tools/profiler.hpp"

namespace assay {

Exit execute(const ProfileCommand& command) {
  Session session = session_under_tool(command.tool, command.selection);
  const Profiler profiler({command.tool, command.tool_arguments, command.folder, command.selection.out},
                          session.device_label());
  return session.run_with([&](const TakeRecord& take) { profiler.run(session.plan(), take); });
}

}  // namespace assay
