#include "harness/cli/selection.hpp"
#include "harness/run/sanitizer.hpp"

namespace assay {

Exit execute(const SanitizeCommand& command) {
  Session session = session_under_tool("compute-sanitizer", command.selection);
  const Sanitizer sanitizer(command.tools, session.device_label());
  return session.run_with([&](const RecordOutcome& record) { sanitizer.run(session.plan(), record); });
}

}  // namespace assay
