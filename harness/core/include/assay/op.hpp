#pragma once

// How an op is declared. A declaration is an ordinary function that the harness runs for each case, with that case's
// parameter values, so shapes are plain arithmetic and hooks capture what they need by value.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "assay/call.hpp"

namespace assay {

struct Declaration;
struct TensorSpec;
struct VariantSpec;

/// A length that remembers the size parameter it came from, so that a user's tensor can set that parameter.
class Size {
 public:
  Size(std::int64_t value) : value_(value) {}       // NOLINT(google-explicit-constructor)
  operator std::int64_t() const { return value_; }  // NOLINT(google-explicit-constructor)

  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  Size operator+(Integer more) const {
    Size sum = *this;
    sum.value_ += more;
    return sum;
  }

 private:
  friend class OpBuilder;
  std::int64_t value_;
  int param_ = -1;
};

/// A shape that remembers the parameters it came from.
class Dims {
 public:
  Dims(std::initializer_list<Size> sizes) : sizes_(sizes) {}
  Dims(const Shape& shape) : sizes_(shape.begin(), shape.end()) {}  // NOLINT(google-explicit-constructor)
  [[nodiscard]] Shape shape() const { return {sizes_.begin(), sizes_.end()}; }

 private:
  friend class OpBuilder;
  std::vector<Size> sizes_;
  int param_ = -1;
};

/// The seeded stream behind a generated input.
class Random {
 public:
  explicit Random(std::uint64_t key) : key_(key) {}

  /// From `least` to `most`, both included.
  std::int64_t integer(std::int64_t least, std::int64_t most);
  double uniform();
  double normal();

  /// The stream as it will be after `draws` more numbers, so that threads can share a fill.
  [[nodiscard]] Random ahead(std::uint64_t draws) const;

 private:
  std::uint64_t key_;
  std::uint64_t drawn_ = 0;
};

/// What an output's rounding error is proportional to.
enum class Scale {
  row,        ///< The root mean square along its last axis, or the element if larger. The default
  element,    ///< The element itself: for results that no subtraction can cancel
  reference,  ///< What the reference writes to `Call::magnitude`, or the element if larger
  exact,      ///< Nothing: the result is the truth rounded to its type. Integers always are
};

/// The narrowest arithmetic in which a variant holds operands or intermediate results.
enum class Compute { f64, f32, tf32, f16, bf16, fp8 };

/// How a tensor lies in memory. `Call::strides` gives the figures.
enum class Layout {
  contiguous,
  padded,      ///< A gap follows each row, and each higher axis
  transposed,  ///< The last two axes are swapped
  spaced,      ///< Every second element
};

struct BadValue {
  std::int64_t index;
  std::string reason;
};

/// The least that any implementation must move and compute.
struct Work {
  /// Whose ceiling the operations are held against. Left at f32, it follows the variant's arithmetic, or else the
  /// narrowest of the inputs' types.
  enum class Unit { f32, binary, f64, tf32, f16, bf16, fp8, int8 };

  double bytes = 0;
  double operations = 0;
  Unit unit = Unit::f32;
};

// NOLINTBEGIN(modernize-use-nodiscard): the last call of a chain has no use for its result.

/// A declared tensor: the key into a `Call`, and the place to say more about it while declaring.
class TensorRef {
 public:
  using Fill = std::function<void(const Call& earlier, const Tensor& tensor, Random& random)>;
  using Admits = std::function<bool(const Call& inputs, const Tensor& result, std::int64_t index)>;
  using Validate = std::function<std::optional<BadValue>(const Call& inputs)>;

  [[nodiscard]] const Shape& shape() const;

  /// `d_<name>`: the gradient that the backward pass writes for an input, or reads for an output.
  [[nodiscard]] TensorRef grad() const;

  // Inputs. Generated floats are standard normal unless told otherwise, and generated integers are random bits.
  TensorRef normal(double mean, double deviation) const;
  TensorRef uniform(double low, double high) const;
  /// Uniform over [least, end); a user's values outside that are refused.
  TensorRef indices(std::int64_t least, std::int64_t end) const;
  /// `fill` and `validate` run on the host. They see the integer, filled and user-given inputs.
  TensorRef fill(Fill fill) const;
  TensorRef validate(Validate validate) const;
  /// Lets edge sweeps plant this value, +inf or -inf.
  TensorRef allow_infinity(double infinity) const;
  /// Lets edge sweeps plant NaN, of both signs.
  TensorRef allow_nan() const;
  /// Unless the config gives it, it is generated if `wanted`, and otherwise absent.
  TensorRef optional(bool wanted = false) const;
  /// Takes no part in the backward pass.
  TensorRef no_gradient() const;
  /// The reference reads it with `Tensor::at`, and so can take it as it is stored. That spares a large table a copy.
  TensorRef unwidened() const;

  // Outputs and gradients.
  TensorRef scale(Scale scale) const;
  /// How many terms each element sums. By default the harness assumes the longest sum that the shapes suggest.
  TensorRef terms(std::int64_t count) const;
  /// Says that a textbook kernel gets each element as the exponential of a sum as large as `logarithm`, an output with
  /// one value for each row. A variant that declares its `compute` may then have that formula's error.
  TensorRef exponential_of(const TensorRef& logarithm) const;
  /// For integers that rounding decides, such as the place of a minimum. An element that differs from the truth passes,
  /// and is counted, if `admits` proves it a near-tie. That sees the inputs as they are stored, and must not throw.
  TensorRef near_ties(Admits admits) const;
  TensorRef may_overwrite(const TensorRef& input) const;
  /// Present only in one extra call, for the op's invariants. A variant may leave it untouched.
  TensorRef diagnostic() const;

 private:
  friend class OpBuilder;
  friend class Call;
  friend class VariantRef;
  TensorRef(Declaration* op, int index) : op_(op), index_(index) {}
  [[nodiscard]] TensorSpec& spec() const;

  Declaration* op_;
  int index_;
};

/// Hooks report failure by throwing.
using Hook = std::function<void(const Call&)>;
/// Sees the tensors' shapes and types, but no data.
using ByteCount = std::function<std::size_t(const Call&)>;
/// Says what is wrong, or nothing.
using Objection = std::function<std::optional<std::string>(const Call&)>;

/// A value for each of a variant's tuning parameters.
using Configuration = std::map<std::string, std::int64_t>;

/// One implementation of an op. It runs on the GPU unless told otherwise.
class VariantRef {
 public:
  VariantRef forward(Hook hook) const;
  VariantRef backward(Hook hook) const;
  /// Forward and backward in one call, which the `train` pass then uses.
  VariantRef fused(Hook hook) const;
  /// Runs before the other hooks and again whenever the inputs change. It is timed apart.
  VariantRef prepare(Hook hook, ByteCount prepared_bytes = {}) const;
  VariantRef workspace(ByteCount bytes) const;
  VariantRef saved(ByteCount bytes) const;
  /// A case that this objects to is skipped, with the reason.
  VariantRef supports(Objection objection) const;
  /// Claims the same bits on every run, which is then checked.
  VariantRef deterministic() const;
  /// Claims that a row of the forward outputs has the same bits whatever else is in the batch, which is their first
  /// axis.
  VariantRef batch_invariant() const;
  /// Says that it writes in ways that initcheck can't see, such as TMA stores. `assay sanitize` then fills its buffers
  /// beforehand, which leaves their unwritten parts to the `memory` check.
  VariantRef untracked_stores(bool untracked = true) const;
  /// Names its arithmetic, which widens the bound to what that arithmetic can achieve. A config can override it.
  VariantRef compute(Compute compute) const;
  VariantRef compute(DType type) const;
  VariantRef compute(std::string_view name) const;
  /// Names the type of its sums, where that is narrower than f32.
  VariantRef accumulate(Compute compute) const;
  VariantRef accumulate(DType type) const;
  VariantRef accumulate(std::string_view name) const;
  /// Says that it also takes these layouts: for the given tensors, or for all.
  VariantRef layouts(const std::vector<Layout>& layouts, const std::vector<TensorRef>& tensors = {}) const;
  /// Says that it may overwrite these inputs. They are restored before each call, outside the timed window.
  VariantRef scratch(const std::vector<TensorRef>& inputs) const;
  /// Says that `backward` may overwrite the upstream gradients and whatever `forward` read or wrote, and so can't run
  /// twice.
  VariantRef consumes_saved() const;
  VariantRef on_cpu() const;
  /// Adds a parameter for `assay tune` to search, which hooks read with `Call::tuned`. The first value is the default.
  VariantRef tune(const std::string& name, const std::vector<std::int64_t>& values) const;
  /// Leaves out the configurations for which this is false.
  VariantRef constraint(std::function<bool(const Configuration&)> holds) const;

 private:
  friend class OpBuilder;
  explicit VariantRef(VariantSpec* spec) : spec_(spec) {}
  VariantSpec* spec_;
};

// NOLINTEND(modernize-use-nodiscard)

class OpBuilder {
 public:
  explicit OpBuilder(Declaration& op) : op_(&op) {}

  void summary(std::string text);

  /// The case's storage type, and the types that the op accepts (by default f32, f16 and bf16).
  [[nodiscard]] DType dtype() const;
  void dtypes(std::vector<DType> types);

  // Parameters. Each returns its value in this case. Sizes and shapes follow from a user's tensors where they can, and
  // otherwise fall back to their example.
  Size size(const std::string& name, std::int64_t example, std::int64_t least = 0);
  Dims shape(const std::string& name, const Shape& example);
  std::int64_t integer(const std::string& name, std::int64_t fallback);
  /// Edge sweeps also try values near the default, or else the given ones. `require` can refuse any.
  double real(const std::string& name, double fallback, std::vector<double> edge_values = {});
  bool flag(const std::string& name, bool fallback);
  /// The first choice is the default.
  std::string choice(const std::string& name, std::vector<std::string> choices);
  /// Refuses the case, as "<param> <complaint>", unless `holds`.
  void require(bool holds, const std::string& param, const std::string& complaint);

  // Tensors. They have the case's storage type unless one is named.
  TensorRef input(const std::string& name, const Dims& dims, std::optional<DType> type = {});
  TensorRef output(const std::string& name, const Dims& dims, std::optional<DType> type = {});
  TensorRef in_out(const std::string& name, const Dims& dims, std::optional<DType> type = {});
  /// A tensor declared earlier, for adding a variant to another's op.
  [[nodiscard]] TensorRef tensor(std::string_view name) const;
  /// The shape of the tensor that the config gives under this name, if it gives one.
  [[nodiscard]] std::optional<Shape> given(const std::string& name) const;

  /// Lets edge sweeps plant NaN in every generated input.
  void allow_nan();
  /// Whether this case plants it, for a variant that declines such data.
  [[nodiscard]] bool plants_nan() const;

  /// These tensors share a first axis whose entries don't affect each other. The harness can then spread the reference
  /// over cores, and check a sample of a large case.
  void independent_rows(const std::vector<TensorRef>& tensors);

  /// For a fused op, whose reference computes an array that may be far larger than any tensor. Edge sweeps then keep to
  /// sizes that it can afford.
  void reference_holds(const Shape& shape);

  /// Rewrites a user's inputs in place, where one value has several forms and variants need to see only one. It sees
  /// what `validate` sees, and may refuse.
  void canonicalise(Objection rewrite);

  /// For outputs that may come in any order. Before they are checked, it puts them in the reference's. It sees the
  /// outputs alone, whole, in host memory and as they are stored, whatever a faulty variant left in them.
  void arrange(Hook hook);

  void reference(Hook hook);
  /// Gives the op a `train` pass. It runs after `reference`, whose outputs it may read. Read those that kernels read:
  /// the bound then allows for their having been stored.
  void backward_reference(Hook hook);
  /// Something that a variant's results must satisfy among themselves. It sees them in host memory as they are
  /// stored, beside the inputs as a reference would see them.
  void invariant(std::string name, Objection objection);
  /// By default: every input read and every output written, once. Sees the inputs that `validate` sees, and
  /// the types and sizes of all other tensors.
  void work(std::function<Work(const Call&)> count);

  VariantRef variant(const std::string& name);

 private:
  [[nodiscard]] TensorSpec describe(const std::string& name, const Dims& dims, std::optional<DType> type) const;

  Declaration* op_;
};

}  // namespace assay
