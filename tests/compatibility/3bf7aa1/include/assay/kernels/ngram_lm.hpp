#pragma once

// A feed-forward n-gram language model in f32 (Bengio et al., 2003): the context's embeddings side by side, a hidden
// layer, dropout, and a softmax over all words or over classes and then the words of one. See also lm.hpp.

#include <cstdint>

#include "assay/kernels/context.hpp"

namespace assay::kernels {

enum class Activation { tanh, relu };

struct NgramModel {
  std::int64_t vocab = 0;
  std::int64_t context = 0;  ///< How many words precede the target
  std::int64_t dim = 0;
  std::int64_t hidden = 0;
  std::int64_t classes = 0;  ///< 0 for a full softmax, which needs none of the class_ tensors
  std::int64_t width = 0;    ///< At least the words in the largest class. A target in a larger one counts as padding
  Activation activation = Activation::tanh;

  const std::int32_t* class_starts = nullptr;  ///< [classes + 1], from 0 up to vocab: words are numbered class by class
  float* embedding = nullptr;                  ///< [vocab,dim]
  float* hidden_weight = nullptr;              ///< [context dim,hidden]
  float* hidden_bias = nullptr;
  float* class_weight = nullptr;  ///< [hidden,classes]
  float* class_bias = nullptr;
  float* word_weight = nullptr;  ///< [hidden,vocab]
  float* word_bias = nullptr;
};

struct NgramLmArgs {
  NgramModel model;
  std::int64_t batch = 0;
  const std::int32_t* contexts = nullptr;  ///< [batch,context]
  const std::int32_t* targets = nullptr;   ///< [batch]
  float* loss = nullptr;  ///< On the device: the mean over the targets that aren't padding, or 0 if all are

  // For a step alone.
  float rate = 0.1F;
  float decay = 0;    ///< Of weights but not biases. Embeddings, and words in classes, decay when the batch uses them
  float dropout = 0;  ///< Of the hidden units, with rescaling
  std::uint64_t seed = 0;
  std::int64_t* step = nullptr;  ///< Optional, and on the device. It varies the dropout, and each step adds 1 to it
};

/// For either call, on the current device. As for `matmul`, get the context's cuBLAS handle before capturing a graph.
std::size_t ngram_lm_workspace_bytes(const NgramLmArgs& args);

/// One step of gradient descent on the mean loss, which is that before the step.
Status ngram_lm_step(const NgramLmArgs& args, Workspace workspace, Context& context);

/// The loss alone, without dropout.
Status ngram_lm_loss(const NgramLmArgs& args, Workspace workspace, Context& context);

}  // namespace assay::kernels
