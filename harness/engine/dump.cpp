#include "harness/engine/dump.hpp"

#include "harness/config/config.hpp"
#include "harness/support/output_file.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

void save(Device& device, const Tensor& tensor, const Path& path) {
  const HostTensor copy(tensor.dtype(), tensor.shape());
  device.copy(copy.data(), tensor.data(), tensor.bytes());
  save_npy(path, copy);
}

}  // namespace

std::string dump_case(const Path& root, const std::string& id, Oracle& oracle, const GuardedCaller& caller) {
  const Phase phase(Phase::generate);
  std::string name = file_name_for(id);
  const Path folder = root / name;
  Experiment again = oracle.experiment();
  again.passes = {caller.pass()};
  again.variants = {caller.variant().name};
  again.inputs.clear();
  again.expect.clear();
  again.from_edge_sweep = false;

  for (const TensorSpec* input : caller.op().inputs(caller.pass())) {
    const Path file = folder / (input->name + (input->is_written() ? ".before.npy" : ".npy"));
    save(caller.device(), caller.inputs()[input->index], file);
    again.inputs[input->name].file = file;
  }
  for (const TensorSpec* output : caller.written()) {
    save(caller.device(), caller.output(*output), folder / (output->name + ".npy"));
    save_npy(folder / (output->name + ".reference.npy"),
             oracle.executor().to_host(oracle.truth().values[output->index]));
    if (is_float(output->type)) save_npy(folder / (output->name + ".bound.npy"), oracle.bounds_on_host(*output));
  }
  if (std::vector<std::int64_t> rows = oracle.sample().rows(); !rows.empty()) {
    save_npy(folder / "reference.rows.npy", Tensor(rows.data(), DType::i64, {std::ssize(rows)}));
  }
  if (caller.op().is_temporary) return name;  // No config could name it
  write_atomically(folder / "config.json",
                   {json_text(config_json(Json::array({experiment_json(again, folder)}), folder), 2), "\n"});
  return name;
}

}  // namespace assay
