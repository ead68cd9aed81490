#include "harness/cli/self_test.hpp"

#include <sstream>

#include "harness/cli/selection.hpp"
#include "harness/terminal/print.hpp"

namespace assay {
namespace {

constexpr const char* planted_config = "planted-faults";

/// That config names each experiment after what must catch it: a check, or else a status.
bool is_as_planted(const CaseRecord& record) {
  const CheckResult* check = record.find_check(record.name);
  return check != nullptr ? check->status == CheckResult::Status::fail : record.status_text() == record.name;
}

bool run_config(Supervisor& supervisor, const std::string& config) {
  Plan plan = make_plan(read_config(shipped_files() / "configs" / (config + ".json")), supervisor.device().is_gpu());
  std::vector<std::shared_ptr<const Experiment>> experiments;
  for (Experiment& experiment : plan.experiments) {
    experiment.settings.timing.enabled = false;
    experiments.push_back(std::make_shared<const Experiment>(std::move(experiment)));
  }
  std::size_t ran = 0;
  std::size_t wrong = 0;
  for (const Case& planned : plan.cases) {
    const CaseRecord record = supervisor.run(request_for(experiments[planned.experiment], planned));
    if (record.skipped()) continue;
    ++ran;
    if (config == planted_config ? is_as_planted(record) : record.passed()) continue;
    ++wrong;
    print_note(fmt::format("{}: {} {}", planned.id, record.status_text(), record.reason));
  }
  print_line(fmt::format("{:<20} {} of {} cases got the right verdict", config, ran - wrong, ran));
  return ran > 0 && wrong == 0;
}

}  // namespace

bool run_self_test(Supervisor& supervisor) {
  std::istringstream families(ASSAY_BUILT_FAMILIES);
  if (supervisor.device().is_gpu() && !supervisor.device().info.cublas)
    print_note("cuBLAS is not installed, so the ops that need it are left out");
  bool is_right = true;
  for (std::string family; families >> family;) is_right &= run_config(supervisor, "conformance/" + family);
  is_right &= run_config(supervisor, planted_config);
  print_line(is_right ? "The self-test passed." : "The self-test FAILED. Don't rely on Assay on this device.");
  return is_right;
}

}  // namespace assay
