#pragma once

#include "harness/checks/oracle.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/launch/device_inputs.hpp"

namespace assay {

/// What an experiment's cases share: its inputs and its reference.
class Workload {
 public:
  Workload(Experiment experiment, Device& device);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload() = default;

  [[nodiscard]] const Experiment& experiment() const { return experiment_; }
  [[nodiscard]] const Declaration& op() const { return *op_; }
  [[nodiscard]] const Hashes& given_hashes() const { return host_inputs_.given; }
  Oracle& oracle() { return oracle_; }

  const DeviceInputs& inputs_on(Device& device, Guarding guarding);

  /// After a faulty variant, which may have damaged them.
  void drop_device_inputs() { inputs_.reset(); }

  [[nodiscard]] Work least_work(Pass pass) const;

 private:
  Experiment experiment_;
  std::unique_ptr<const Declaration> op_;
  HostInputs host_inputs_;
  Oracle oracle_;
  std::optional<DeviceInputs> inputs_;
};

}  // namespace assay
