#include "reference.hpp"

#include <assay/eigen.hpp>

namespace {

struct Normalised {
  assay::Rows values;
  Eigen::ArrayXd scale;

  Normalised(const assay::Tensor& x, double epsilon)
      : values(as_rows(x).colwise() - as_rows(x).rowwise().mean()),
        scale((values.square().rowwise().mean() + epsilon).rsqrt()) {
    values.colwise() *= scale;
  }
};

}  // namespace

void forward_reference(const assay::Call& call, double epsilon) {
  const Normalised x(call["x"], epsilon);
  as_rows(call["y"]) = (x.values.rowwise() * as_row(call["weight"])).rowwise() + as_row(call["bias"]);
}

void backward_reference(const assay::Call& call, double epsilon, const assay::TensorRef& d_x) {
  const Normalised x(call["x"], epsilon);
  const auto d_y = as_rows(call["d_y"]);
  const assay::Rows upstream = d_y.rowwise() * as_row(call["weight"]);
  const Eigen::ArrayXd through_mean = upstream.rowwise().mean();
  const Eigen::ArrayXd through_variance = (upstream * x.values).rowwise().mean();
  as_rows(call[d_x]) =
      ((upstream.colwise() - through_mean) - x.values.colwise() * through_variance).colwise() * x.scale;
  as_row(call["d_weight"]) = (d_y * x.values).colwise().sum();
  as_row(call["d_bias"]) = d_y.colwise().sum();

  // In a narrow row the three terms of d_x cancel, so its rounding error follows their size and not its own.
  if (!call.magnitude(d_x)) return;
  as_rows(call.magnitude(d_x)).colwise() = upstream.square().rowwise().mean().sqrt() * x.scale;
}
