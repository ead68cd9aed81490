#pragma once

// What running an op's declaration for one case records. Plugins never see these types.

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <stdexcept>

#include "assay/op.hpp"
#include "harness/core/arithmetic.hpp"
#include "harness/core/distribution.hpp"
#include "harness/core/framework.hpp"
#include "harness/core/tuning_space.hpp"

namespace assay {

/// Null unless `text` is sizes joined by 'x', or empty.
std::optional<Shape> parse_shape(std::string_view text);

struct ParamSpec {
  enum class Kind { size, shape, integer, real, flag, choice };

  std::string name;
  Kind kind = Kind::integer;
  ParamValue fallback;
  ParamValue value;
  std::vector<std::string> choices;
  std::optional<std::vector<double>> edge_values;  ///< Of a real one, where the op names them
  std::int64_t least = 0;
  Shape only_lengths;      ///< Of a size, where the op lists them
  bool universal = false;  ///< Added to every op by the harness

  [[nodiscard]] bool is_size() const { return kind == Kind::size || kind == Kind::shape; }

  /// The sizes in its value: one for a size, any number for a shape, and none for other kinds.
  [[nodiscard]] Shape axes() const;
  [[nodiscard]] ParamValue with_axes(const Shape& sizes) const;
};

/// A parameter's value that the op refuses.
struct ParamError : std::invalid_argument {
  ParamError(std::string name, const std::string& complaint)
      : std::invalid_argument(name + " " + complaint), param(std::move(name)) {}
  std::string param;
};

struct TensorSpec {
  enum class Role { input, output, in_out, upstream, gradient };

  /// The length of `axis` is the parameter plus `offset`. Axis -1 stands for a parameter that is the whole shape.
  struct Binding {
    int param;
    int axis;
    std::int64_t offset;
  };

  int index = 0;
  std::string name;
  Role role = Role::input;
  DType type = DType::f32;
  Shape shape;
  std::vector<Binding> bindings;
  int partner = -1;  ///< A tensor's gradient, or a gradient's tensor
  bool optional = false;
  bool present = true;
  bool by_row = false;
  int row_axis = 0;  ///< Only a traced reference has its rows along another, and may have several indices in a row
  Layout layout = Layout::contiguous;
  Shape own_strides;          ///< Those of a caller's tensor, which replace `layout`
  std::int64_t misalign = 0;  ///< Elements between an aligned address and the tensor

  Distribution distribution;
  TensorRef::Fill fill;
  TensorRef::Validate validate;
  bool fixed = false;  ///< No check gives it other values
  bool unwidened = false;

  Scale scale = Scale::row;
  std::int64_t terms = -1;
  TensorRef::Admits admits;
  int logarithm = -1;  ///< See `TensorRef::exponential_of`
  int overwrites = -1;
  bool diagnostic = false;

  [[nodiscard]] bool is_read() const { return role != Role::output && role != Role::gradient; }
  [[nodiscard]] bool is_written() const { return role != Role::input && role != Role::upstream; }
  [[nodiscard]] bool is_backward() const { return role == Role::upstream || role == Role::gradient; }
  [[nodiscard]] bool in(Pass pass) const { return present && !diagnostic && (pass == Pass::train || !is_backward()); }
  [[nodiscard]] std::size_t bytes() const { return size_of(type, element_count(shape)); }
  [[nodiscard]] bool is_strided() const { return layout != Layout::contiguous || !own_strides.empty(); }
  [[nodiscard]] Shape strides() const;
};

struct VariantSpec {
  /// Where its user names an arithmetic, and so how advice spells that.
  enum class Declaring { in_config, by_keyword, by_option };

  std::string name;
  bool on_gpu = true;
  bool on_any_device = false;  ///< It runs on the CPU where there is no GPU
  bool deterministic = false;
  bool batch_invariant = false;
  bool untracked_stores = false;
  bool consumes_saved = false;
  std::set<int> scratch;  ///< The inputs that it may overwrite
  Arithmetic arithmetic;
  Declaring declaring = Declaring::in_config;
  std::set<std::pair<int, Layout>> layouts;  ///< By tensor, where -1 stands for all
  Hook forward, backward, fused, prepare;
  ByteCount workspace_bytes, saved_bytes, prepared_bytes;
  Objection supports;
  TuningSpace space;
  Params configuration;  ///< Set in the copy that the engine runs
  /// For a variant that allocates its own outputs: copies those of its last call into the harness's. It isn't timed.
  Hook collect;
  Hook reset;  ///< Puts back the state that it keeps outside the op's tensors. It isn't timed
  /// For a variant that was called before its case began: copies that call's outputs into the harness's.
  Hook recall_first_call;
  std::map<std::string, std::string> inapplicable;  ///< Why some checks can't apply to it, by their names
  std::map<std::string, std::string> warnings;      ///< Of the checks that its framework has made, by their names

  [[nodiscard]] bool is_in_framework() const { return static_cast<bool>(collect); }
  [[nodiscard]] bool needs_gpu() const { return on_gpu && !on_any_device; }

  [[nodiscard]] bool takes(int tensor, Layout layout) const {
    return layout == Layout::contiguous || layouts.contains({-1, layout}) || layouts.contains({tensor, layout});
  }

  [[nodiscard]] bool may_overwrite(const TensorSpec& input, Pass pass) const {
    return scratch.contains(input.index) || (consumes_saved && pass == Pass::train && !input.is_written());
  }

  [[nodiscard]] bool offers(Pass pass) const {
    return pass == Pass::forward ? static_cast<bool>(forward) : fused || (forward && backward);
  }
};

/// What a declaration is run for.
struct DeclarationRequest {
  DType dtype = DType::f32;
  Params params;
  std::map<std::string, Shape> given;
};

/// Hooks point into it, so it stays where it was made.
struct Declaration {
  Declaration() = default;
  Declaration(const Declaration&) = delete;
  Declaration& operator=(const Declaration&) = delete;
  ~Declaration() = default;

  std::string name;
  std::string summary;
  DeclarationRequest request;
  std::vector<DType> dtypes{DType::f32, DType::f16, DType::bf16};
  std::vector<ParamSpec> params;
  std::deque<TensorSpec> tensors;
  std::deque<VariantSpec> variants;
  Objection canonicalise;
  Hook arrange;
  Hook reference, backward_reference;
  std::optional<FrameworkReference> framework_reference;
  std::vector<std::pair<std::string, Objection>> invariants;
  std::function<Work(const Call&)> work;
  std::optional<std::int64_t> rows;  ///< How many independent rows there are
  bool is_temporary = false;         ///< Whether it exists only for one call from Python
  bool takes_nan = false;
  std::int64_t held_elements = 0;  ///< Of the largest array within the reference, if the op declares one
  bool after_larger = false;       ///< Whether a larger call comes before the case's own

  [[nodiscard]] std::vector<Pass> passes() const;
  [[nodiscard]] const ParamSpec* find_param(std::string_view wanted) const;
  [[nodiscard]] const TensorSpec* find_tensor(std::string_view wanted) const;
  [[nodiscard]] const VariantSpec* find_variant(std::string_view wanted) const;

  /// The tensors that a pass reads, and those that it writes. In-out tensors are in both.
  [[nodiscard]] std::vector<const TensorSpec*> inputs(Pass pass) const;
  [[nodiscard]] std::vector<const TensorSpec*> outputs(Pass pass) const;

  /// A tensor of the pass whose layout the variant doesn't take, if there is one.
  [[nodiscard]] const TensorSpec* refused_layout(const VariantSpec& variant, Pass pass) const;

  /// The element count of the largest tensor, or array within the reference.
  [[nodiscard]] std::int64_t max_elements() const;

  /// Whether a pass's results for some rows follow from those rows' inputs and the shared ones.
  [[nodiscard]] bool splits_by_row(Pass pass) const;
};

struct Call::State {
  State(const Declaration& declaration, Pass which)
      : op(&declaration),
        pass(which),
        tensors(declaration.tensors.size()),
        magnitudes(tensors.size()),
        bounds(tensors.size()) {}

  const Declaration* op;
  Pass pass;
  std::vector<Tensor> tensors, magnitudes, bounds;
  Bytes workspace, saved, prepared;
  CUstream_st* stream = nullptr;
  const Params* configuration = nullptr;  ///< A variant's
  bool laid_out = false;                  ///< Whether the tensors have the case's layouts, as only a variant's do

  // For a framework's variants.
  Device* device = nullptr;
  std::vector<std::shared_ptr<std::byte>> owners;     ///< Of the tensors' memory, to which a kernel may keep references
  double* user_function_ns = nullptr;                 ///< To which it adds the time spent in the user's function
  std::optional<AllocationChecks> allocation_checks;  ///< Absent in a timed call

  // For a framework's references.
  bool on_gpu = false;  ///< Where its tensors lie
  StepRun* step_run = nullptr;
  bool* uses_tf32 = nullptr;  ///< A framework's variant sets this if it is seen to, and has named no arithmetic
};

}  // namespace assay
