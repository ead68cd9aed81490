#include "harness/python/native/hook.hpp"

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
  const auto words =
      nb::cast<std::vector<std::string>>(nb::module_::import_("assay._errors").attr("describe")(error.value()));
  const std::string& kind = words.at(0);
  const std::string& text = words.at(1);
  if (kind == "skipped") throw EarlyVerdict(EarlyVerdict::Kind::skipped, text);
  if (kind == "cant_judge") throw EarlyVerdict(EarlyVerdict::Kind::cant_judge, text);
  if (kind == "wrong_outputs") throw EarlyVerdict(EarlyVerdict::Kind::wrong_outputs, text);
  if (kind == "refused") throw ParamError(words.at(2), text);
  if (kind == "machine") throw Failure(Exit::machine, text);
  if (kind == "bad_input") throw Failure(Exit::bad_input, text);
  throw std::runtime_error(text);
}

}  // namespace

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
