#include "harness/cli/selection.hpp"
#include "harness/cli/self_test.hpp"
#include "harness/compare/gate.hpp"
#include "harness/device/device.hpp"
#include "harness/report/build_info.hpp"
#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"
#include "harness/tools/locate.hpp"

namespace assay {
namespace {

void print_fact(const std::string& topic, const std::string& text) {
  print_line(fmt::format("{:<18} {}", topic, printable(text)));
}

void print_software() {
  const BuildInfo build = build_info();
  print_fact("Assay", fmt::format("{} ({}), built with {} and {}", build.version, build.revision, build.compiler,
                                  *build.cuda_compiler != 0 ? build.cuda_compiler : "no CUDA"));
  for (const char* tool : {"nvcc", "compute-sanitizer", "ncu", "nsys"}) {
    const auto found = find_tool(tool);
    print_fact(tool, found ? found->string() : "missing; " + where_to_get(tool));
  }
}

void print_device(const OpenedDevice& device) {
  const DeviceInfo& info = device.info;
  print_fact("Measuring", device.label + " " + info.name);
  if (!device.no_gpu.empty()) print_fact("No GPU", device.no_gpu + "; only the cpu variants can run");
  if (info.driver) {
    print_fact("Driver", fmt::format("{} for CUDA {}; the runtime is {}", *info.driver, info.driver_cuda.value_or(""),
                                     info.toolkit.value_or("")));
  }
  if (!device.crowding.empty()) print_fact("Warning", device.crowding);
}

void print_calibration(const Calibration& calibration) {
  const Ceilings& ceilings = calibration.ceilings;
  print_fact("Copy ceiling", fmt::format("{:.0f} GB/s, read plus written", ceilings.copy_gb_s.value_or(0)));
  for (const auto& [unit, gop_s] : arithmetic_ceilings) {
    if (const std::optional<double> rate = ceilings.*gop_s)
      print_fact(fmt::format("{} ceiling", name_of(unit)), fmt::format("{:.1f} T operations/s", *rate / 1000));
  }
  print_fact("Empty launch", duration_text(calibration.timer.empty_launch_ns));
  for (const KnownDuration& known : calibration.timer.known_durations) {
    const auto truth = static_cast<double>(known.true_ns);
    print_fact("Timer error", fmt::format("{:+.2f} us on {}", (known.read_ns - truth) / 1000, duration_text(truth)));
  }
}

void print_noise(Supervisor& supervisor) {
  constexpr int processes = 8;
  constexpr std::size_t suite_cases = 20;
  std::map<std::string, std::vector<double>> medians;
  for (int process = 0; process < processes; ++process) {
    supervisor.renew();
    for (const auto& [load, nanoseconds] : supervisor.time_loads()) medians[load].push_back(nanoseconds);
  }
  double worst = 0;
  for (const auto& [load, times] : medians) {
    worst = std::max(worst, process_noise(times));
    print_fact("Noise", fmt::format("{:.2f}% between {} processes, {} ({})", 100 * process_noise(times), processes,
                                    load, duration_text(times[0])));
  }
  for (const int replicates : {min_gate_processes, default_max_gate_processes}) {
    print_fact("Smallest slowdown",
               fmt::format("{:.2f}% beyond the threshold, with {} processes a side and {} cases",
                           100 * detectable_margin(worst, replicates, suite_cases), replicates, suite_cases));
  }
}

}  // namespace

Exit execute(const DoctorCommand& command) {
  const std::vector<std::string> devices = devices_named(command.device);
  print_software();
  for (const std::string& gpu : list_gpus()) print_fact("GPU", gpu);
  bool is_right = true;
  for (const std::string& device : devices) {
    print_line("");
    Supervisor supervisor(device);
    print_device(supervisor.device());
    if (command.self_test) {
      is_right &= run_self_test(supervisor);
      continue;
    }
    print_calibration(supervisor.calibrate());
    print_noise(supervisor);
  }
  require_lines_written();
  return is_right ? Exit::ok : Exit::wrong;
}

}  // namespace assay
