#pragma once

// A transducer's joint network for one sample, with a row for each frame and position.

#include "reference/products.hpp"

namespace assay::reference {

template <class Scalar>
class JointNetwork {
 public:
  using Row = Eigen::Matrix<Scalar, 1, Eigen::Dynamic>;

  struct Gradients {
    Matrix<Scalar> encoder, predictor, weight;
    Row bias;
  };

  /// The encoder has a row for each frame, the predictor for each position, and the weight for each symbol.
  JointNetwork(const Matrix<Scalar>& encoder, const Matrix<Scalar>& predictor, Matrix<Scalar> weight, Row bias,
               bool is_relu)
      : frames_(encoder.rows()),
        positions_(predictor.rows()),
        weight_(std::move(weight)),
        bias_(std::move(bias)),
        activations_(frames_ * positions_, weight_.cols()) {
    for (Index t = 0; t < frames_; ++t)
      activations_.middleRows(t * positions_, positions_) = predictor.rowwise() + encoder.row(t);
    activations_ = activations_.unaryExpr([=](Scalar x) { return !is_relu ? std::tanh(x) : x < 0 ? 0 : x; });
    slopes_ = activations_.unaryExpr([=](Scalar y) -> Scalar { return !is_relu ? 1 - y * y : y > 0 ? 1 : 0; });
  }

  /// As a network of that type stores them.
  template <class Narrow>
  void round_activations() {
    activations_ = activations_.unaryExpr([](Scalar y) { return static_cast<Scalar>(Narrow(static_cast<float>(y))); });
  }

  [[nodiscard]] Matrix<Scalar> logits() const {
    return product(activations_, oriented(weight_, true)).rowwise() + bias_;
  }

  /// The largest finite logit, or the size of the terms behind one if that is larger.
  [[nodiscard]] Scalar logits_magnitude(const Matrix<Scalar>& logits) const {
    const Matrix<Scalar> sizes = product_magnitude(activations_, oriented(weight_, true)).cwiseMax(logits.cwiseAbs());
    return sizes.size() > 0 ? sizes.array().isFinite().select(sizes, 0).maxCoeff() : 0;
  }

  [[nodiscard]] Gradients gradients(const Matrix<Scalar>& d_logits) const {
    return spread(d_logits, product(d_logits, weight_).cwiseProduct(slopes_), activations_);
  }

  /// From those of the logits' gradient, whose errors are not independent. A slope's rounding is that of 1.
  [[nodiscard]] Gradients gradient_magnitudes(const Matrix<Scalar>& of_logits) const {
    return spread(of_logits, product<Scalar>(of_logits, weight_.cwiseAbs()), activations_.cwiseAbs());
  }

 private:
  [[nodiscard]] Gradients spread(const Matrix<Scalar>& d_logits, const Matrix<Scalar>& d_sums,
                                 const Matrix<Scalar>& activations) const {
    Gradients result{Matrix<Scalar>(frames_, weight_.cols()), Matrix<Scalar>::Zero(positions_, weight_.cols()),
                     product(oriented(d_logits, true), activations), d_logits.colwise().sum()};
    for (Index t = 0; t < frames_; ++t) {
      result.encoder.row(t) = d_sums.middleRows(t * positions_, positions_).colwise().sum();
      result.predictor += d_sums.middleRows(t * positions_, positions_);
    }
    return result;
  }

  Index frames_, positions_;
  Matrix<Scalar> weight_;
  Row bias_;
  Matrix<Scalar> activations_, slopes_;
};

}  // namespace assay::reference
