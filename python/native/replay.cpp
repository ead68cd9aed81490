#include "python/native/replay.hpp"

#include <array>
#include <vector>

namespace assay::python {
namespace {

namespace nb = nanobind;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

class Replayer {
 public:
  Replayer(std::size_t tensor_count, nb::object run, nb::object record, const nb::tuple& torch)
      : tensor_count_(tensor_count),
        run_(std::move(run)),
        record_(std::move(record)),
        dtype_class_(torch[0]),
        current_gpu_(torch[1]),
        current_stream_(torch[2]),
        allocate_(torch[3]) {}

  nb::object call(const nb::args& arguments) {
    constexpr std::size_t max_plans = 1024;
    const nb::object key = key_of(arguments);
    if (!key.is_valid()) return run_(*arguments);
    const nb::object plan = nb::borrow(PyDict_GetItem(plans_.ptr(), key.ptr()));
    if (!plan.is_valid()) {  // Sizes that never come again shouldn't pay for a recording
      if (plans_.size() >= max_plans) plans_.clear();
      plans_[key] = nb::ellipsis();
    } else if (plan.is(nb::ellipsis())) {
      const nb::object recorded = record_(*arguments);
      plans_[key] = recorded[1];
      return recorded[0];
    } else if (!plan.is_none() && current_gpu_().equal(plan[0])) {
      return replay(nb::borrow<nb::tuple>(plan), arguments);
    }
    return run_(*arguments);
  }

 private:
  /// All that an operator's code may look at. Invalid if an argument could change without its key changing.
  [[nodiscard]] nb::object key_of(const nb::args& arguments) const {
    static const std::array attributes{interned("shape"), interned("dtype")};
    static const std::array methods{interned("stride"), interned("get_device")};
    nb::list parts;
    for (std::size_t i = 0; const nb::handle argument : arguments) {
      PyObject* given = argument.ptr();
      if (i++ < tensor_count_ && !argument.is_none()) {
        for (const nb::handle name : attributes) parts.append(argument.attr(name));
        for (const nb::handle name : methods) parts.append(argument.attr(name)());
      } else if (argument.is_none() || PyLong_Check(given) || PyFloat_Check(given) || PyUnicode_Check(given) ||
                 PyTuple_Check(given) || argument.type().is(dtype_class_)) {
        parts.append(argument);
      } else {
        return {};
      }
    }
    return nb::tuple(parts);
  }

  [[nodiscard]] nb::object replay(const nb::tuple& plan, const nb::args& arguments) const {
    const auto part = [&](std::size_t i) { return nb::borrow<nb::tuple>(plan[i]); };
    std::vector<nb::object> values;
    const auto keep = [&](nb::handle value) { values.push_back(nb::borrow(value)); };
    values.reserve(64);
    keep(current_stream_(plan[0]));
    for (const nb::handle argument : arguments) keep(argument);
    for (const nb::handle layout : part(1)) keep(checked(PyObject_Call(allocate_.ptr(), layout.ptr(), nullptr)));
    for (const nb::handle constant : part(2)) keep(constant);

    const auto picked = [&](nb::handle places) {
      nb::object chosen = checked(PyTuple_New(static_cast<Py_ssize_t>(nb::len(places))));
      for (Py_ssize_t i = 0; const nb::handle place : nb::borrow<nb::tuple>(places))
        PyTuple_SetItem(chosen.ptr(), i++, values.at(nb::cast<std::size_t>(place)).inc_ref().ptr());
      return chosen;
    };
    for (const nb::handle launch : part(3))
      checked(PyObject_Call(nb::object(launch[0]).ptr(), picked(launch[1]).ptr(), nullptr));
    const nb::object result = plan[4];
    return PyTuple_Check(result.ptr()) ? picked(result) : values.at(nb::cast<std::size_t>(result));
  }

  std::size_t tensor_count_;
  nb::object run_, record_, dtype_class_, current_gpu_, current_stream_, allocate_;
  /// By key: an ellipsis after the first call, and after the second a plan, or None if there can't be one.
  nb::dict plans_;
};

}  // namespace

void bind_replayer(nb::module_& module) {
  nb::set_leak_warnings(false);  // PyTorch's registry of operators holds on to these until the process ends
  nb::class_<Replayer>(module, "Replayer")
      .def(nb::init<std::size_t, nb::object, nb::object, const nb::tuple&>())
      .def("call", &Replayer::call);
}

}  // namespace assay::python
