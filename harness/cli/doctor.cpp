#include "harness/cli/selection.hpp"
#include "harness/compare/gate.hpp"
#include "harness/device/device.hpp"
#include "harness/report/build_info.hpp"
#include "harness/report/terminal.hpp"
#include "harness/run/tools.hpp"
#include "harness/support/text.hpp"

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

void print_device(const Json& device) {
  const Json& description = device.at("description");
  print_fact("Measuring", device.at("label").get<std::string>() + " " + description.at("name").get<std::string>());
  if (device.contains("no_gpu"))
    print_fact("No GPU", device.at("no_gpu").get<std::string>() + "; only the cpu variants can run");
  if (description.contains("driver")) {
    print_fact("Driver", fmt::format("{} for CUDA {}; the runtime is {}", description.value("driver", ""),
                                     description.value("driver_cuda", ""), description.value("toolkit", "")));
  }
  if (device.contains("crowding")) print_fact("Warning", device.at("crowding"));
}

void print_calibration(const Json& calibration) {
  const Json& ceilings = calibration.at("ceilings");
  print_fact("Copy ceiling", fmt::format("{:.0f} GB/s, read plus written", ceilings.value("copy_gb_s", 0.0)));
  if (ceilings.contains("f32_gop_s"))
    print_fact("f32 ceiling", fmt::format("{:.0f} G operations/s", ceilings.value("f32_gop_s", 0.0)));
  if (ceilings.contains("binary_gop_s"))
    print_fact("1-bit ceiling", fmt::format("{:.0f} T operations/s", ceilings.value("binary_gop_s", 0.0) / 1000));
  const Json& timer = calibration.at("timer");
  print_fact("Empty launch", duration_text(timer.at("empty_launch_ns")));
  for (const Json& known : timer.at("known_durations")) {
    const double error = known.value("read_ns", 0.0) - known.value("true_ns", 0.0);
    print_fact("Timer error", fmt::format("{:+.2f} us on {}", error / 1000, duration_text(known.at("true_ns"))));
  }
}

void print_noise(Supervisor& supervisor) {
  constexpr int processes = 8;
  constexpr std::size_t suite_cases = 20;
  std::map<std::string, std::vector<double>> medians;
  for (int process = 0; process < processes; ++process) {
    supervisor.renew();
    for (const Json loads = supervisor.time_loads(); const auto& load : loads.items())
      medians[load.key()].push_back(load.value());
  }
  double worst = 0;
  for (const auto& [load, times] : medians) {
    worst = std::max(worst, process_noise(times));
    print_fact("Noise", fmt::format("{:.2f}% between {} processes, {} ({})", 100 * process_noise(times), processes,
                                    load, duration_text(times[0])));
  }
  for (const int replicates : {least_gate_processes, default_most_gate_processes}) {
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
  for (const std::string& device : devices) {
    print_line("");
    Supervisor supervisor({device});
    print_device(supervisor.device());
    print_calibration(supervisor.calibrate());
    print_noise(supervisor);
  }
  return Exit::ok;
}

}  // namespace assay
