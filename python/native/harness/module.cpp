#include <dlfcn.h>
#include <sys/prctl.h>

#include <csignal>

#include "harness/catalog/plugins.hpp"
#include "harness/cli/command_line.hpp"
#include "harness/cli/process_guard.hpp"
#include "harness/core/registrations.hpp"
#include "harness/device/device.hpp"
#include "harness/support/failure.hpp"
#include "harness/support/program.hpp"
#include "python/native/harness/hook.hpp"

namespace assay::python {
namespace {

/// Python loads a module's libraries privately, but a C++ plugin may count on finding the API in the process.
void share_plugin_api() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&assay_register), &library);
  dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

std::vector<nb::bytes> as_bytes(const std::vector<std::string>& words) {
  std::vector<nb::bytes> all;
  std::ranges::transform(words, std::back_inserter(all),
                         [](const std::string& word) { return nb::bytes(word.c_str()); });
  return all;
}

int run_main(std::vector<std::string> arguments, nb::object load_script, nb::object fork_warm) {
  share_plugin_api();
  Program program = own_program();
  program.import_path = nb::cast<std::vector<std::string>>(nb::module_::import_("sys").attr("path"));
  program.fork_warm = [fork = Function(std::move(fork_warm))](const auto& words, int input, int output,
                                                              bool has_own_group, const auto& environment) {
    std::optional<pid_t> child;
    fork.run([&](nb::handle function) {
      child = nb::cast<std::optional<pid_t>>(
          function(as_bytes(words), input, output, has_own_group, as_bytes(environment)));
    });
    return child;
  };
  set_own_program(std::move(program));
  host_problems();
  set_script_loader([load = Function(std::move(load_script))](const Path& script) {
    try {
      load(script);
    } catch (const std::exception& error) {
      take_registrations();
      throw bad_input("{}", error.what());
    }
  });
  std::vector<char*> words;
  std::ranges::transform(arguments, std::back_inserter(words), [](std::string& word) { return word.data(); });
  const nb::gil_scoped_release unlocked;  // The driver declares ops on several threads
  return run_program_main(static_cast<int>(words.size()), words.data());
}

void translate_failure(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const ParamError& refusal) {
    const nb::object refused = nb::module_::import_("assay._errors").attr("Refused");
    PyErr_SetObject(refused.ptr(), refused(refusal.param, refusal.what() + refusal.param.size() + 1).ptr());
  } catch (const Failure& failure) {
    PyErr_SetString(failure.exit() == Exit::bad_input ? PyExc_ValueError : PyExc_RuntimeError, failure.what());
  }
}

/// The program is this module, started through its interpreter.
void identify_program() {
  Dl_info module{};
  dladdr(reinterpret_cast<void*>(&identify_program), &module);
  const Path file = module.dli_fname;
  const auto python = nb::cast<std::string>(nb::module_::import_("sys").attr("executable"));
  // -P keeps a worker from importing whatever lies in the working directory.
  set_own_program({.file = file, .prefix = file.parent_path(), .launcher = {python, "-P", "-m", "assay"}});
}

void bind_program(nb::module_& module) {
  module.def("main", [](const std::vector<nb::bytes>& arguments, nb::object load_script, nb::object fork_warm) {
    std::vector<std::string> words;
    std::ranges::transform(arguments, std::back_inserter(words), &nb::bytes::c_str);
    return run_main(std::move(words), std::move(load_script), std::move(fork_warm));
  });
  module.def(
      "exit_at_once", [](int code) { exit_at_once(code); }, nb::arg("status"));
  module.def("reserve_standard_streams", &reserve_standard_streams);
  module.def("adopt_orphans", [](bool adopts) { return prctl(PR_SET_CHILD_SUBREAPER, adopts ? 1 : 0) == 0; });
  module.def("die_with_parent", [] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
  module.def("gpu_in_use", &gpu_in_use);
  module.def("register", [](std::string op, bool extends, nb::object declare) {
    add_registration({ASSAY_API_VERSION, std::move(op), extends, declarer_of(std::move(declare))});
  });
}

}  // namespace
}  // namespace assay::python

// NOLINTNEXTLINE: the macro's expansion is the library's.
NB_MODULE(_harness, module) {
  using namespace assay::python;
  nb::set_leak_warnings(false);  // The catalog of ops holds functions until the process ends
  nb::register_exception_translator(translate_failure);
  identify_program();
  for (const auto bind : {bind_types, bind_endings, bind_records, bind_builder, bind_call, bind_engine, bind_problems,
                          bind_loads, bind_recipes, bind_test_gate, bind_test_report, bind_program})
    bind(module);
}
