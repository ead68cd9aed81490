// The engine in the caller's own process.

#include "harness/catalog/catalog.hpp"
#include "harness/config/config.hpp"
#include "harness/config/targeted_edges.hpp"
#include "harness/driver/provenance.hpp"
#include "harness/driver/shrink.hpp"
#include "harness/engine/engine.hpp"
#include "harness/export/replaceable.hpp"
#include "harness/measure/calibration.hpp"
#include "harness/python/native/arrays.hpp"
#include "harness/report/codec.hpp"
#include "harness/report/report_writer.hpp"
#include "harness/support/json_text.hpp"
#include "harness/terminal/print.hpp"
#include "harness/terminal/table.hpp"

namespace assay::python {
namespace {

using namespace nb::literals;
using Arrays = std::map<std::string, Imported>;

template <class Record>
Record from_text(const std::string& text) {
  return from_json<Record>(Json::parse(text));
}

Task task_named(const std::string& name) {
  return name == "check" ? Task::check : name == "time" ? Task::time : Task::call;
}

/// Holds a GPU's lock only while it runs something. The stream stays, since frameworks keep memory for each.
class InProcess {
 public:
  explicit InProcess(std::optional<int> gpu)
      : own_device_(gpu ? open_gpu(gpu, [] { print_error("waiting for another process to release the GPU"); })
                        : open_cpu()),
        device_(own_device_.get()) {
    environment_.device = device_->describe();
    device_->release();
  }

  /// In a worker, which keeps its device locked.
  explicit InProcess(Device& device) : device_(&device) { environment_.device = device.describe(); }

  /// The records as JSON, up to the first that fails.
  std::vector<std::string> run(const std::string& op, nb::object declare, const std::string& config,
                               const Arrays& given, const std::string& task, const std::string& only,
                               const std::string& dump) {
    std::vector<std::string> records;
    with_device([&] {
      device_->finish();  // The caller's own work on its tensors
      with_temporary_op(op, declarer_of(std::move(declare)), [&] {
        const Document document("the options", config);
        std::vector<Experiment> experiments = read_config(document.root(), ".");
        if (!given.empty()) lend(given, experiments.at(0));
        Plan plan = make_plan(std::move(experiments), device_->is_gpu());
        keep_cases(plan, [&](const Case& planned) { return planned.id.find(only) != std::string::npos; });
        for (const CaseRecord& record : run_plan(plan, task_named(task), dump))
          records.push_back(json_text(to_json(record)));
      });
    });
    return records;
  }

  std::string environment(bool calibrated) {
    if (calibrated && !environment_.timer) {
      with_device([&] {
        const Calibration calibration = calibrate(*device_);
        environment_.ceilings = calibration.ceilings;
        environment_.timer = calibration.timer;
      });
    }
    if (!environment_.software) environment_.software = this_software();
    return json_text(to_json(environment_));
  }

 private:
  void with_device(const Action& body) {
    if (is_busy_)
      throw std::runtime_error("Assay was called from within a kernel or reference, or from two threads at once");
    if (own_device_) device_->reacquire();
    is_busy_ = true;
    const auto release = [this](Device* device) {
      copies_.clear();
      is_busy_ = false;
      if (own_device_) device->release();
    };
    const std::unique_ptr<Device, decltype(release)> releaser(device_, release);
    body();
  }

  void lend(const Arrays& given, Experiment& experiment) {
    const auto op = experiment.declare();
    for (const auto& [name, array] : given) {
      const TensorSpec& input = *op->find_tensor(name);
      Tensor resident(const_cast<void*>(array.data()), input.type, input.shape);
      if (!is_contiguous(array) || array.size() == 0) {
        resident = {copies_.emplace_back(device_->allocate(std::max<std::size_t>(input.bytes(), 1))).get(), input.type,
                    input.shape};
        copy_from(*device_, array, resident);
      }
      experiment.inputs[name] = {.shape = input.shape, .place = name, .resident = resident};
    }
    device_->finish();
  }

  std::vector<CaseRecord> run_plan(const Plan& plan, Task task, const std::string& dump) {
    Engine engine(*device_);
    std::vector<CaseRecord> records;
    Request request;
    std::optional<std::size_t> current;
    for (const Case& planned : plan.cases) {
      const Experiment& experiment = plan.experiments[planned.experiment];
      const auto shared = request.experiment;
      request = request_for(experiment, planned, task);
      if (std::exchange(current, planned.experiment) == planned.experiment) request.experiment = shared;
      request.dump_folder = dump;
      CaseRecord& record = records.emplace_back(engine.run(request));
      record.add_rates(environment_);
      if (record.status == CaseStatus::fail && experiment.from_edge_sweep)
        add_smallest(engine, experiment, planned, record);
      if (record.failed()) break;
    }
    return records;
  }

  static void add_smallest(Engine& engine, const Experiment& experiment, const Case& planned, CaseRecord& record) {
    if (experiment.declare()->max_elements() > max_small_elements) return;
    const Experiment smallest = smallest_failure(
        experiment, planned, [&](const Request& request) { return engine.run(request).status == CaseStatus::fail; });
    record.shrunk_config = {json_text(params_json(smallest.params))};
  }

  static inline bool is_busy_ = false;
  std::unique_ptr<Device> own_device_;
  Device* device_;
  Environment environment_;
  std::vector<std::shared_ptr<std::byte>> copies_;  ///< Contiguous ones, of the caller's strided tensors
};

}  // namespace

nb::object session_on(Device& device) { return nb::cast(new InProcess(device), nb::rv_policy::take_ownership); }

void bind_session(nb::module_& module) {
  nb::class_<InProcess>(module, "Session")
      .def(nb::init<std::optional<int>>(), "gpu"_a.none())
      .def("run", &InProcess::run)
      .def("environment", &InProcess::environment);
  module.def("column_titles", &column_titles);
  module.def("row_text", [](const std::string& record, const std::string& replay) {
    const auto decoded = from_text<CaseRecord>(record);
    return row_text(decoded, decoded.timing ? decoded.timing->mode : Mode::cold, replay, Colour::none);
  });
  module.def("require_replaceable", [](const std::string& file) { require_replaceable(file); });
  module.def("write_report", [](const std::string& file, const std::string& report) {
    auto decoded = from_text<Report>(report);
    decoded.file = file;
    require_replaceable(file);
    write_report(std::move(decoded));
  });
}

}  // namespace assay::python
