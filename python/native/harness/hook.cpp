#include "python/native/harness/hook.hpp"

#include "harness/support/failure.hpp"

namespace assay::python {
namespace {

/// Declarations are static, and so outlive the interpreter.
void drop(nb::object* function) {
  const std::unique_ptr<nb::object> owned(function);
  if (Py_IsInitialized() == 0) {
    owned->release();
    return;
  }
  const nb::gil_scoped_acquire lock;
  owned->reset();
}

[[noreturn]] void throw_translated(const nb::python_error& error) {
  const nb::object described = nb::module_::import_("assay._errors").attr("describe")(error.value());
  const auto text = nb::cast<std::string>(described.attr("text"));
  switch (nb::cast<Ending>(described.attr("ending"))) {
    case Ending::skipped:
      throw EarlyVerdict(EarlyVerdict::Kind::skipped, text);
    case Ending::cant_judge:
      throw EarlyVerdict(EarlyVerdict::Kind::cant_judge, text);
    case Ending::random_truth:
      throw EarlyVerdict(EarlyVerdict::Kind::random_truth, text);
    case Ending::wrong_outputs:
      throw EarlyVerdict(EarlyVerdict::Kind::wrong_outputs, text);
    case Ending::refused:
      throw ParamError(nb::cast<std::string>(described.attr("param")), text);
    case Ending::out_of_memory:
      throw OutOfMemory(text);
    case Ending::bad_input:
      throw Failure(Exit::bad_input, text);
    case Ending::error:
      break;
  }
  throw std::runtime_error(text);
}

}  // namespace

void bind_endings(nb::module_& module) { bind_enum<Ending>(module, "Ending"); }

Function::Function(nb::object function) : function_(new nb::object(std::move(function)), drop) {}

void Function::run(const std::function<void(nb::handle)>& use) const {
  const nb::gil_scoped_acquire lock;
  try {
    use(*function_);
  } catch (const nb::python_error& error) {
    throw_translated(error);
  }
}

}  // namespace assay::python
