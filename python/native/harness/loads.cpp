// Tells the log of loaded code what Python runs, reads and writes.

#include <fcntl.h>

#include "harness/catalog/plugins.hpp"
#include "harness/support/checkouts.hpp"
#include "harness/support/load_log.hpp"
#include "harness/support/program.hpp"
#include "harness/support/project.hpp"
#include "python/native/harness/bindings.hpp"

namespace assay::python {
namespace {

/// Nothing for a descriptor, and for a name such as "<string>".
std::optional<Path> path_in(nb::handle value) {
  Path path;
  const bool is_path = !nb::isinstance<nb::int_>(value) && nb::try_cast(value, path);
  return is_path && !path.empty() && !path.native().starts_with('<') ? std::optional(path) : std::nullopt;
}

/// Python calls this for every audited event, also within timed calls, so the others must cost next to nothing.
void on_event(const char* name, nb::handle arguments) {
  const std::string_view event = name;
  if (event != "exec" && event != "open" && event != "os.rename") return;
  try {
    if (event == "exec") {
      if (const auto file = path_in(nb::getattr(arguments[0], "co_filename", nb::none()))) log_module(*file);
    } else if (event == "os.rename") {
      if (const auto file = path_in(arguments[1])) log_written(*file);
    } else if (const auto file = path_in(arguments[0])) {
      (nb::cast<int>(arguments[2]) & O_ACCMODE) == O_RDONLY ? log_read(*file) : log_written(*file);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): any code may raise an event, with any arguments
  }
}

}  // namespace

void bind_loads(nb::module_& module) {
  module.def("log_loads", [] {
    log_module(own_program().file);
    log_new_libraries();
    nb::module_::import_("sys").attr("addaudithook")(nb::cpp_function(on_event));
  });
  module.def("restart_load_log", &restart_load_log);
  module.def("send_loads_to", &send_loads_to);
  module.def("log_new_libraries", &log_new_libraries);
  module.def("has_run_users_code", [] {
    return std::ranges::any_of(loads_so_far(),
                               [](const Load& load) { return load.kind == Load::Kind::code && is_script(load.path); });
  });
  module.def("is_installed_file", [](const Path& file) { return installed_part_of(file).has_value(); });
  module.def("marked_project", &marked_project);
  module.def("is_baseline", [] { return Checkouts::from_environment().has_value(); });
  module.def("own_copy_of", [](const Path& path) {
    const std::optional<Checkouts> checkouts = Checkouts::from_environment();
    return checkouts ? checkouts->counterpart_of(path).value_or(path) : path;
  });
}

}  // namespace assay::python
