#pragma once

#include <assay/assay.hpp>

void forward_reference(const assay::Call& call, double epsilon);
void backward_reference(const assay::Call& call, double epsilon, const assay::TensorRef& d_x);
