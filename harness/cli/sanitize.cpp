#include "harness/cli/selection.hpp"
#include "harness/tools/sanitizer.hpp"

namespace assay {

Exit execute(const SanitizeCommand& command) {
  Session session = session_under_tool("compute-sanitizer", command.selection);
  const Sanitizer sanitizer(command.tools, session.device_label());
  return session.run_with([&](const TakeRecord& take) { sanitizer.run(session.plan(), take); });
}

}  // namespace assay
