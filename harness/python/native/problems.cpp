#include "harness/config/config.hpp"
#include "harness/driver/problem_host.hpp"
#include "harness/python/native/hook.hpp"
#include "harness/report/codec.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/text.hpp"

namespace assay::python {
namespace {

/// The function gives JSON. `with_arguments` calls it.
Json call_judge(const Function& judge, const char* function,
                const std::function<nb::object(nb::handle)>& with_arguments) {
  std::string answer;
  judge.run([&](nb::handle module) { answer = nb::cast<std::string>(with_arguments(module.attr(function))); });
  return Json::parse(answer);
}

CaseRecord run_problem(const Function& judge, Device& device, const Request& request) {
  const Range range(request.id);
  const Phase phase(Phase::check);
  device.use_default_stream();  // As the suites do
  CaseRecord blank = blank_record(request);
  blank.device = device.label();
  if (!request.dump_folder.empty()) blank.dump = file_name_for(request.id);  // It gets a folder for each trial
  const Json asked{{"record", to_json(blank)},
                   {"experiment", experiment_json(*request.experiment, ".")},
                   {"only_time", request.task == Task::time},
                   {"dump", (Path(request.dump_folder) / blank.dump).string()}};
  return from_json<CaseRecord>(
      call_judge(judge, "run", [&](nb::handle run) { return run(session_on(device), json_text(asked)); }));
}

}  // namespace

void host_problems() {
  const Function judge(nb::module_::import_("assay._judge"));
  set_problem_host(
      {.find =
           [=](const Json& command) {
             return call_judge(judge, "find", [&](nb::handle find) { return find(json_text(command)); });
           },
       .warm_up = [=] { judge.run([](nb::handle module) { module.attr("warm_up")(); }); },
       .run = [=](Device& device, const Request& request) { return run_problem(judge, device, request); }});
}

}  // namespace assay::python
