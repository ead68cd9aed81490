// The module `assay._kernels`: the library's C interface, with tensors in the place of pointers.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <mutex>
#include <string>

#include "assay/kernels.h"
#include "python/native/replay.hpp"

namespace assay::python {
namespace {

namespace nb = nanobind;

void raise_unless_ok(assay_status status, const std::string& prefix = "") {
  if (status == ASSAY_OK) return;
  PyObject* kind = PyExc_RuntimeError;
  if (status == ASSAY_INVALID_ARGUMENT) kind = PyExc_ValueError;
  if (status == ASSAY_OUT_OF_MEMORY) kind = PyExc_MemoryError;
  PyErr_SetString(kind, (prefix + assay_last_error()).c_str());
  throw nb::python_error();
}

template <class Body>
assay_status without_gil(Body body) {
  const nb::gil_scoped_release unlocked;
  return body();
}

/// A pointer arrives as None or as an object with `data_ptr()`.
template <class T>
using FromPython = std::conditional_t<std::is_pointer_v<T>, nb::handle, std::conditional_t<std::is_enum_v<T>, int, T>>;

void* address_of(nb::handle tensor) {
  static const nb::handle data_ptr = PyUnicode_InternFromString("data_ptr");
  return tensor.is_none() ? nullptr : PyLong_AsVoidPtr(tensor.attr(data_ptr)().ptr());
}

template <class T>
T for_c(FromPython<T> value) {
  if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(address_of(value));
  } else {
    return static_cast<T>(value);
  }
}

template <class>
auto may_be_none() {
  return nb::arg().none();
}

/// The Python function takes a device, a stream, a function that allocates a workspace, and then the C call's
/// arguments.
template <class... Parameters>
void bind_op(nb::module_& module, const char* name, assay_status (*op)(assay_launch*, Parameters...)) {
  module.def(
      name,
      [op](int device, nb::handle stream, nb::handle allocate, FromPython<Parameters>... given) {
        assay_launch launch{device, PyLong_AsVoidPtr(stream.ptr()), nullptr, 0};
        const std::tuple arguments{&launch, for_c<Parameters>(given)...};
        // A launch waits when the stream's queue is full.
        const auto call = [&] { return without_gil([&] { return std::apply(op, arguments); }); };
        assay_status status = call();
        if (status == ASSAY_NEEDS_WORKSPACE) {
          const nb::object workspace = allocate(device, launch.workspace_bytes);
          launch.workspace = address_of(workspace);
          status = call();
        }
        raise_unless_ok(status);
      },
      nb::arg(), nb::arg(), nb::arg(), may_be_none<Parameters>()...);
}

template <class T, int axes>
using HostArray = nb::ndarray<T, nb::ndim<axes>, nb::c_contig, nb::device::cpu>;

template <class Array>
std::int64_t length(const Array& array, int axis) {
  return static_cast<std::int64_t>(array.shape(axis));
}

class Hasher {
 public:
  Hasher(std::int64_t dim, std::int64_t samples, const std::optional<HostArray<const float, 3>>& tables,
         std::uint64_t seed, const std::vector<int>& devices) {
    assay_minhasher* made = nullptr;
    raise_unless_ok(without_gil([&] {
      return assay_minhasher_create(dim, samples, tables ? tables->data() : nullptr, seed, devices.data(),
                                    static_cast<int>(devices.size()), &made);
    }));
    hasher_.reset(made);
  }

  /// `first_row` is for the message that names a refused row.
  template <class Hash, auto hash_rows>
  void hash(const HostArray<const float, 1>& weights, const HostArray<const std::int32_t, 1>& cols,
            const HostArray<const std::int64_t, 1>& row_ptr, const HostArray<Hash, 3>& hashes, std::int64_t first_row) {
    std::int64_t refused = -1;
    const assay_status status = without_gil([&] {
      const std::lock_guard lock(turn_);
      return hash_rows(hasher_.get(), length(hashes, 0), std::min(length(weights, 0), length(cols, 0)), weights.data(),
                       cols.data(), row_ptr.data(), hashes.data(), &refused);
    });
    raise_unless_ok(status, refused < 0 ? "" : "row " + std::to_string(first_row + refused) + ": ");
  }

 private:
  std::unique_ptr<assay_minhasher, void (*)(assay_minhasher*)> hasher_{nullptr, assay_minhasher_destroy};
  std::mutex turn_;
};

void bind_minhash(nb::module_& module) {
  module.def("datasketch_tables", [](std::uint32_t seed, const HostArray<float, 3>& tables) {
    raise_unless_ok(without_gil(
        [&] { return assay_datasketch_tables(length(tables, 2), length(tables, 1), seed, tables.data()); }));
  });
  module.def("philox_tables", [](std::uint64_t seed, int device, const HostArray<float, 3>& tables) {
    raise_unless_ok(without_gil(
        [&] { return assay_philox_tables(length(tables, 2), length(tables, 1), seed, device, tables.data()); }));
  });
  nb::class_<Hasher>(module, "Hasher")
      .def(nb::init<std::int64_t, std::int64_t, const std::optional<HostArray<const float, 3>>&, std::uint64_t,
                    const std::vector<int>&>(),
           nb::arg("dim"), nb::arg("samples"), nb::arg("tables").none(), nb::arg("seed"), nb::arg("devices"))
      .def("hash", &Hasher::hash<std::int32_t, assay_minhasher_hash>)
      .def("hash", &Hasher::hash<std::int64_t, assay_minhasher_hash_wide>);
}

void bind_library(nb::module_& module) {
  module.def("device_count", [] {
    int count = 0;
    raise_unless_ok(assay_device_count(&count));
    return count;
  });
  bind_op(module, "transducer_loss", assay_transducer_loss);
  bind_op(module, "clamp_gradient", assay_clamp_gradient);
  bind_op(module, "joint_loss", assay_joint_loss);
  bind_op(module, "reduce_costs", assay_reduce_costs);
  bind_op(module, "reduce_costs_backward", assay_reduce_costs_backward);
  bind_op(module, "sort", assay_sort);
  bind_op(module, "sort_integers", assay_sort_integers);
  bind_op(module, "sort_backward", assay_sort_backward);
  bind_op(module, "axis_softmax", assay_axis_softmax);
  bind_op(module, "softmax_backward", assay_softmax_backward);
  bind_op(module, "cross_entropy", assay_cross_entropy);
  bind_op(module, "cross_entropy_backward", assay_cross_entropy_backward);
  bind_op(module, "embedding", assay_embedding);
  bind_op(module, "embedding_backward", assay_embedding_backward);
  bind_op(module, "sign_pack", assay_sign_pack);
  bind_op(module, "binary_gemm", assay_binary_gemm);
  bind_op(module, "binary_gemm_sign", assay_binary_gemm_sign);
  bind_op(module, "xnor_matmul", assay_xnor_matmul);
  bind_minhash(module);
  bind_replayer(module);
}

}  // namespace
}  // namespace assay::python

// NOLINTNEXTLINE: the macro's expansion is the library's.
NB_MODULE(_kernels, module) { assay::python::bind_library(module); }
