// The public calls of the fused losses: argument checks, the workspace's layout, and the order of the stages.

#include "kernels/common/arguments.hpp"
#include "kernels/joint/epilogues.cuh"
#include "kernels/rna/algorithm.cuh"
#include "kernels/rna/layout.cuh"

namespace assay::kernels::joint {
namespace {

/// The same loss of logits that are held.
rna::Loss loss_of(const JointArgs& args, bool labels_take_frames) {
  return {{.kind = RnaScores::logits,
           .batch = args.batch,
           .max_frames = args.max_frames,
           .max_labels = args.max_labels,
           .vocab = args.vocab,
           .blank = args.blank,
           .labels = args.labels,
           .frame_lengths = args.frame_lengths,
           .label_lengths = args.label_lengths},
          labels_take_frames};
}

const char* size_fault(const JointArgs& args) {
  constexpr std::int64_t limit = std::int64_t{1} << 22;
  if (const char* fault = rna::size_fault(loss_of(args, true))) return fault;
  if (args.vocab > limit) return "vocab must be from 1 to 2^22";
  if (args.hidden < 0 || args.hidden > limit) return "hidden must be from 0 to 2^22";
  const std::int64_t cells = args.batch * std::max<std::int64_t>(args.max_frames, 1) * (args.max_labels + 1);
  return cells > std::int64_t{1} << 30 ? "batch max_frames (max_labels + 1) must be at most 2^30" : nullptr;
}

class Plan {
 public:
  /// Without `saved`, what the forward pass leaves goes into the workspace.
  Plan(const JointArgs& args, bool labels_take_frames, Arena& arena, Arena* saved)
      : args_(args),
        loss_(loss_of(args, labels_take_frames)),
        lattice_(Lattice::of(loss_)),
        saved_(saved != nullptr ? *saved : arena, loss_),
        scratch_(arena, loss_),
        uses_wgmma_(args.path == JointPath::automatic && args.type != FloatType::f32 && has_wgmma()),
        hidden_(static_cast<int>(args.hidden)) {
    const int symbols = round_up(lattice_.vocab, Matrix::column_multiple);
    const int columns = round_up(hidden_ + 1, Matrix::column_multiple);
    const auto matrix = [&](int rows, int row_length) {
      Matrix made{nullptr, rows, row_length};
      made.data = arena.take<std::byte>(std::int64_t{rows} * made.pitch() * element_bytes(args.type));
      return made;
    };
    list_ = {arena.take<FrameCells>(args.batch * args.max_frames), arena.take<ListedCell>(lattice_.cells()),
             arena.take<RowTerms>(round_up(lattice_.cells(), Chunk::row_multiple)), arena.take<int>(1)};
    weight_ = matrix(symbols, columns);
    transposed_weight_ = matrix(round_up(hidden_, Matrix::column_multiple), symbols);
    const int rows = chunk_rows(weight_.pitch() + transposed_weight_.pitch());
    activations_ = matrix(rows, columns);
    d_logits_ = matrix(rows, symbols);

    const std::size_t before_sums = arena.used();
    const int splits = weight_splits(symbols, columns, rows);
    sums_ = {arena.take<Scales>(1),
             arena.take<float>(args.batch * args.max_frames * hidden_),
             arena.take<float>(args.batch * lattice_.positions * hidden_),
             arena.take<float>(std::int64_t{splits} * symbols * columns),
             splits,
             symbols,
             columns};
    sums_bytes_ = arena.used() - before_sums;
  }

  void forward(Launcher& launcher) const {
    list_band(lattice_, list_, launcher);
    lay_out_weight(args_, weight_, launcher);
    for_each_chunk([&](const Chunk& chunk) { multiply_logits(chunk, ToRowTerms{lattice_.blank}, launcher); });
    terms_to_arcs(lattice_, list_, scratch_.arcs, saved_.normalisers, launcher);
    rna::walk_inward(lattice_.gathered(), {scratch_.arcs, FloatType::f32}, saved_.trail, scratch_.edges, nullptr,
                     launcher);
    rna::write_costs(lattice_, saved_.trail, args_.costs, launcher);
  }

  void backward(Launcher& launcher) const {
    const bool wants_weight = args_.d_weight != nullptr || args_.d_bias != nullptr;
    const bool wants_inputs = (args_.d_encoder != nullptr || args_.d_predictor != nullptr) && hidden_ > 0;
    if (!wants_weight && !wants_inputs) return;
    launcher.note(cudaMemsetAsync(sums_.scales, 0, sums_bytes_, launcher.stream()));
    rna::walk_outward(lattice_, saved_.trail, scratch_.edges,
                      {nullptr, nullptr, {scratch_.arcs, FloatType::f32}, false}, launcher);
    list_visited(lattice_, scratch_.arcs, args_.d_costs, list_, sums_.scales, launcher);
    arcs_to_terms(lattice_, list_, scratch_.arcs, saved_.normalisers, args_.d_costs, sums_.scales, launcher);
    lay_out_weight(args_, weight_, launcher);
    if (wants_inputs) lay_out_transposed_weight(args_, transposed_weight_, sums_.scales, launcher);
    for_each_chunk([&](const Chunk& chunk) {
      multiply_logits(chunk, ToLogitsGradient{lattice_.blank, d_logits_}, launcher);
      if (wants_weight)
        multiply({args_.type, chunk, d_logits_, activations_, 0, sums_.splits}, ToWeightSums{sums_}, launcher);
      if (!wants_inputs) return;
      const Matrix& d_activations = activations_;  // Which have had their last use
      multiply({args_.type, chunk, d_logits_, transposed_weight_, lattice_.vocab},
               ToActivationsGradient{sums_.scales, d_activations}, launcher);
      sum_input_gradients(args_, chunk, d_activations, sums_, launcher);
    });
    write_gradients(args_, sums_, launcher);
  }

 private:
  TileShape tiles() const { return uses_wgmma_ ? wgmma_tiles() : portable_tiles(); }

  /// Whole waves of tiles, if there is room for one.
  int chunk_rows(std::int64_t row_elements) const {
    const std::int64_t fitting = args_.chunk_bytes / (row_elements * element_bytes(args_.type));
    const int wave = round_up(tiles().rows * tiles().at_once, Chunk::row_multiple);
    const int unit = fitting >= wave ? wave : Chunk::row_multiple;
    const std::int64_t rows = std::min(fitting / unit * unit, round_up(lattice_.cells(), Chunk::row_multiple));
    return static_cast<int>(std::max<std::int64_t>(rows, Chunk::row_multiple));
  }

  /// The weight's gradient has too few tiles to fill the device.
  int weight_splits(int symbols, int columns, int rows) const {
    constexpr int least_rows = 512;
    const int result_tiles = ceil_div(symbols, tiles().rows) * ceil_div(columns, tiles().columns);
    return std::max(1, std::min(tiles().at_once / result_tiles, rows / least_rows));
  }

  /// As many as there would be without padding. The kernels of an empty one end at once.
  template <class Body>
  void for_each_chunk(Body body) const {
    for (std::int64_t first = 0; first < lattice_.cells(); first += activations_.rows)
      body(Chunk{list_, static_cast<int>(first), activations_.rows});
  }

  template <class Epilogue>
  void multiply(const Product& product, const Epilogue& epilogue, Launcher& launcher) const {
    uses_wgmma_ ? multiply_by_wgmma(product, epilogue, launcher) : multiply_portably(product, epilogue, launcher);
  }

  template <class Epilogue>
  void multiply_logits(const Chunk& chunk, const Epilogue& epilogue, Launcher& launcher) const {
    activate(args_, chunk, activations_, launcher);
    multiply({args_.type, chunk, activations_, weight_, hidden_ + 1}, epilogue, launcher);
  }

  const JointArgs& args_;
  rna::Loss loss_;
  Lattice lattice_;
  rna::Saved saved_;
  rna::Scratch scratch_;
  bool uses_wgmma_;
  int hidden_;
  CellList list_;
  Matrix weight_, transposed_weight_, activations_, d_logits_;
  GradientSums sums_;
  std::size_t sums_bytes_;
};

std::size_t workspace_bytes(const JointArgs& args, bool labels_take_frames) {
  Arena arena;
  if (size_fault(args) == nullptr) Plan(args, labels_take_frames, arena, nullptr);
  return arena.used();
}

std::size_t saved_bytes(const JointArgs& args, bool labels_take_frames) {
  return size_fault(args) != nullptr ? 0 : rna::bytes_of<rna::Saved>(loss_of(args, labels_take_frames));
}

const char* missing_input(const JointArgs& args) {
  if (args.weight == nullptr && args.hidden > 0) return "weight is null";
  if (args.batch == 0) return nullptr;
  if (args.encoder == nullptr && args.max_frames * args.hidden > 0) return "encoder is null";
  if (args.predictor == nullptr && args.hidden > 0) return "predictor is null";
  return rna::missing_sequences(loss_of(args, true));
}

Status run(const char* call, const JointArgs& args, bool labels_take_frames, bool is_forward, Workspace workspace,
           Stream stream) {
  const auto refuse = [&](const char* cause) { return Status(Status::Code::invalid_argument, call, cause); };
  if (const char* fault = size_fault(args)) return refuse(fault);
  if (const char* fault = missing_input(args)) return refuse(fault);
  if (is_forward && args.batch > 0 && args.costs == nullptr) return refuse("costs is null");
  if (!holds(workspace, workspace_bytes(args, labels_take_frames)))
    return refuse("workspace must hold the workspace_bytes, aligned to 16");
  const bool uses_saved = !is_forward || args.saved.data != nullptr;
  if (uses_saved && !holds(args.saved, saved_bytes(args, labels_take_frames)))
    return refuse("saved must hold the saved_bytes, aligned to 16");

  Arena arena(workspace.data);
  Arena saved(args.saved.data);
  const Plan plan(args, labels_take_frames, arena, uses_saved ? &saved : nullptr);
  Launcher launcher(call, stream);
  is_forward ? plan.forward(launcher) : plan.backward(launcher);
  return launcher.status();
}

}  // namespace
}  // namespace assay::kernels::joint

namespace assay::kernels {

std::size_t rnnt_joint_workspace_bytes(const JointArgs& args) { return joint::workspace_bytes(args, false); }
std::size_t rnnt_joint_saved_bytes(const JointArgs& args) { return joint::saved_bytes(args, false); }

Status rnnt_joint_loss_forward(const JointArgs& args, Workspace workspace, Stream stream) {
  return joint::run(__func__, args, false, true, workspace, stream);
}

Status rnnt_joint_loss_backward(const JointArgs& args, Workspace workspace, Stream stream) {
  return joint::run(__func__, args, false, false, workspace, stream);
}

std::size_t rna_joint_workspace_bytes(const JointArgs& args) { return joint::workspace_bytes(args, true); }
std::size_t rna_joint_saved_bytes(const JointArgs& args) { return joint::saved_bytes(args, true); }

Status rna_joint_loss_forward(const JointArgs& args, Workspace workspace, Stream stream) {
  return joint::run(__func__, args, true, true, workspace, stream);
}

Status rna_joint_loss_backward(const JointArgs& args, Workspace workspace, Stream stream) {
  return joint::run(__func__, args, true, false, workspace, stream);
}

}  // namespace assay::kernels
