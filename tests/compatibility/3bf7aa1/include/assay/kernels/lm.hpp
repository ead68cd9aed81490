#pragma once

// All the language-model layers. The contracts of tensor.hpp hold, and these:
//
// - An id or target of -1 is padding: it yields zeros and contributes nothing. So does any other that is out of range.
// - A backward call takes the forward call's inputs, which are all that needs saving, and never its outputs, whose
//   rounding would show in 16 bits. It writes each gradient that isn't null.
// - Losses are negative log-likelihoods in f32, and updates subtract.

#include "assay/kernels/embedding.hpp"
#include "assay/kernels/layers.hpp"
#include "assay/kernels/ngram_lm.hpp"
#include "assay/kernels/segments.hpp"
#include "assay/kernels/softmax.hpp"
