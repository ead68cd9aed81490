#pragma once

#include "python/native/harness/bindings.hpp"

namespace assay::python {

/// What a Python exception means to the engine.
enum class Ending { error, skipped, cant_judge, random_truth, wrong_outputs, refused, out_of_memory, bad_input };

constexpr auto names_of(Ending /*ending*/) {
  return std::array{"error",         "skipped", "cant_judge",    "random_truth",
                    "wrong_outputs", "refused", "out_of_memory", "bad_input"};
}

/// A Python function that the engine may call, copy and destroy on any thread.
class Function {
 public:
  explicit Function(nb::object function);

  /// Its exceptions become the engine's. `use` gets the function while the interpreter's lock is held.
  void run(const std::function<void(nb::handle function)>& use) const;

  template <class Argument>
  void operator()(const Argument& argument) const {
    run([&](nb::handle function) { function(argument); });
  }

 private:
  std::shared_ptr<nb::object> function_;
};

}  // namespace assay::python
