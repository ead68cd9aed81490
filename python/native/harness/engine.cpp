// The engine in the caller's own process.

#include "harness/engine/engine.hpp"
#include "harness/catalog/catalog.hpp"
#include "harness/config/config.hpp"
#include "harness/driver/provenance.hpp"
#include "harness/engine/case_loop.hpp"
#include "harness/measure/calibration.hpp"
#include "harness/support/phase.hpp"
#include "harness/terminal/heartbeat.hpp"
#include "harness/tools/ncu.hpp"
#include "python/native/harness/arrays.hpp"

namespace assay::python {
namespace {

using namespace nb::literals;
using Arrays = std::map<std::string, Imported>;

/// Claims a GPU only while it runs something. The stream stays, since frameworks keep memory for each.
class InProcess {
 public:
  explicit InProcess(std::optional<int> gpu)
      : own_device_(gpu ? open_gpu(gpu) : open_cpu()), device_(own_device_.get()) {
    environment_.device = device_->describe();
    device_->release();
  }

  /// In a worker, which keeps its device current.
  explicit InProcess(Device& device) : device_(&device) { environment_.device = device.describe(); }

  /// Up to the first that fails.
  std::vector<CaseRecord> run(const std::string& op, nb::object declare, const std::string& config, const Arrays& given,
                              Task task, const std::string& dump, bool watches_for_stalls) {
    std::vector<CaseRecord> records;
    const auto take = [&](std::size_t /*position*/, const Request& /*request*/, CaseRecord record) {
      records.emplace_back(std::move(record)).add_rates(environment_);
    };
    with_device([&] {
      device_->finish();  // The caller's own work on its tensors
      with_temporary_op(op, declarer_of(std::move(declare)), [&] {
        const Document document("the options", config);
        std::vector<Experiment> experiments = read_config(document.root(), ".");
        if (!given.empty()) lend(given, experiments.at(0));
        const Plan plan = make_plan(std::move(experiments), device_->is_gpu());
        Engine engine(*device_);
        CaseLoop(plan, {.task = task,
                        .dump = dump,
                        .shrinks = false,
                        .watches_for_stalls = watches_for_stalls,
                        .stops_at_failure = true})
            .run({[&](const Request& request) { return engine.run(request); }}, {.take = take});
      });
    });
    return records;
  }

  [[nodiscard]] Device& opened() const { return *device_; }
  [[nodiscard]] const DeviceInfo& device() const { return environment_.device; }

  /// False after an error that sticks to the process.
  bool is_usable() {
    try {
      with_device([&] { device_->finish(); });
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  Environment environment(bool calibrated) {
    if (calibrated && !environment_.timer) {
      with_device([&] {
        const Calibration calibration = calibrate(*device_);
        environment_.ceilings = calibration.ceilings;
        environment_.timer = calibration.timer;
      });
    }
    if (!environment_.software) environment_.software = this_software();
    return environment_;
  }

 private:
  void with_device(const Action& body) {
    if (is_busy_)
      throw std::runtime_error("Assay was called from within a kernel or reference, or from two threads at once");
    const Sharing::Claim claim(device_->sharing(), Need::check);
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

  static inline bool is_busy_ = false;
  std::unique_ptr<Device> own_device_;
  Device* device_;
  Environment environment_;
  std::vector<std::shared_ptr<std::byte>> copies_;  ///< Contiguous ones, of the caller's strided tensors
};

void empty_caches() {
  if (Py_IsInitialized() == 0) return;
  const nb::gil_scoped_acquire lock;
  const nb::error_scope pending;
  try {
    nb::module_::import_("assay.check.engine").attr("empty_caches")();
  } catch (const nb::python_error& error) {  // After a device error, nothing can be freed
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  }
}

}  // namespace

nb::object engine_on(Device& device) { return nb::cast(new InProcess(device), nb::rv_policy::take_ownership); }

void bind_engine(nb::module_& module) {
  nb::enum_<Task>(module, "Task")
      .value("CHECK", Task::check)
      .value("TIME", Task::time)
      .value("CALL", Task::call)
      .value("PROFILE", Task::profile);
  nb::enum_<Need>(module, "Need")
      .value("CHECK", Need::check)
      .value("TIME", Need::time)
      .value("ALL_MEMORY", Need::all_memory);
  nb::exception<Untraceable>(module, "Untraceable");  // NOLINT(bugprone-throw-keyword-missing,bugprone-unused-raii)
  module.def("give_way", &Sharing::give_way_where_checking);
  module.def("make_room", &Sharing::make_room_where_checking);
  Sharing::before_making_room(empty_caches);
  module.attr("HUNG_EXIT_CODE") = Heartbeat::hung_exit_code;
  module.attr("CROWDED_OUT_EXIT_CODE") = Heartbeat::crowded_out_exit_code;
  module.attr("NCU_SLOWDOWN") = ncu_slowdown;
  module.def("end_process_on_hang", [](double timeout_seconds) {
    Heartbeat::end_process_on_hang(timeout_seconds, &Sharing::has_company_where_checking);
  });
  module.def("with_heartbeat", [](std::string subject, double stall_seconds, const nb::callable& work) {
    std::optional<Heartbeat> heartbeat;
    if (!Phase::has_listener()) heartbeat.emplace(std::move(subject), stall_seconds);
    return work(nb::cpp_function([&heartbeat](std::string title) {
      if (heartbeat) heartbeat->retitle(std::move(title));
    }));
  });
  nb::class_<InProcess>(module, "Engine")
      .def(nb::init<std::optional<int>>(), "gpu"_a.none())
      .def("run", &InProcess::run)
      .def("claiming",
           [](const InProcess& engine, Need need, const nb::callable& work) {
             const Sharing::Claim claim(engine.opened().sharing(), need);
             return work();
           })
      .def("watch_machine_code", [](const InProcess& engine) { engine.opened().watch_machine_code(); })
      .def("trace",
           [](const InProcess& engine, const nb::callable& work) {
             std::vector<std::pair<std::string, double>> launches;
             for (const KernelTime& each : engine.opened().trace([&] { work(); }))
               launches.emplace_back(each.name, each.median_ns);
             return launches;
           })
      .def("take_launched_names", [](const InProcess& engine) { return engine.opened().take_launched_names(); })
      .def("has_unjoined_launch", [](const InProcess& engine) { return engine.opened().has_unjoined_launch(); })
      .def_prop_ro("free_bytes", [](const InProcess& engine) { return engine.opened().free_bytes(); })
      .def_prop_ro("is_shared", [](const InProcess& engine) { return engine.opened().sharing().has_other_users(); })
      .def("is_usable", &InProcess::is_usable)
      .def("environment", &InProcess::environment, "calibrated"_a = false)
      .def_prop_ro("memory_bytes", [](const InProcess& engine) { return engine.device().memory_bytes; })
      .def_prop_ro("compute_capability", [](const InProcess& engine) { return engine.device().compute_capability; });
}

}  // namespace assay::python
