// Trains a class-factored n-gram language model on text files, and prints its held-out perplexity and its speed.

#include <algorithm>
#include <assay/kernels/ngram_lm.hpp>
#include <assay/kernels/tensor_pack.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <utility>

#include "corpus.hpp"

namespace {

namespace kernels = assay::kernels;

constexpr std::int64_t context_words = 4;
constexpr std::int64_t batch = 256;
constexpr int epochs = 10;

void must(const kernels::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// Every word with the words before it, shuffled, and padded to whole batches.
class Examples {
 public:
  Examples(const std::vector<std::int32_t>& words, const kernels::Context& context, std::mt19937& random)
      : count_(std::ssize(words)), losses_((count_ + batch - 1) / batch) {
    std::vector<std::int64_t> order(count_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const std::int64_t position : order) {
      targets_.push_back(words[position]);
      for (std::int64_t back = context_words; back > 0; --back)
        contexts_.push_back(position >= back ? words[position - back] : -1);
    }
    targets_.resize(losses_.size() * batch, -1);
    contexts_.resize(targets_.size() * context_words, -1);
    const auto contexts = pack_.add(std::as_const(contexts_).data(), contexts_.size());
    const auto targets = pack_.add(std::as_const(targets_).data(), targets_.size());
    const auto losses = pack_.add(losses_.data(), losses_.size());
    must(pack_.upload(context));
    first_.contexts = pack_.on_device(contexts);
    first_.targets = pack_.on_device(targets);
    first_.loss = pack_.on_device(losses);
  }

  /// Queues `call` on every batch, waits, and returns the perplexity.
  double run(decltype(&kernels::ngram_lm_step) call, kernels::NgramLmArgs args, kernels::Workspace workspace,
             kernels::Context& context) {
    for (std::int64_t i = 0; i < std::ssize(losses_); ++i) {
      args.contexts = first_.contexts + i * batch * context_words;
      args.targets = first_.targets + i * batch;
      args.loss = first_.loss + i;
      must(call(args, workspace, context));
    }
    must(pack_.download(context));
    double loss = 0;
    for (std::int64_t i = 0; i < std::ssize(losses_); ++i)
      loss += losses_[i] * static_cast<double>(std::min(batch, count_ - i * batch));
    return std::exp(loss / static_cast<double>(count_));
  }

 private:
  std::int64_t count_;
  std::vector<float> losses_;
  std::vector<std::int32_t> contexts_, targets_;
  kernels::TensorPack pack_;
  kernels::NgramLmArgs first_;
};

class Trainer {
 public:
  explicit Trainer(const Corpus& corpus) {
    must(context.create(0));
    must(context.activate());
    const std::vector<std::int32_t> starts = corpus.class_starts();
    kernels::NgramModel& model = args.model;
    model = {.vocab = std::ssize(corpus.counts),
             .context = context_words,
             .dim = 64,
             .hidden = 256,
             .classes = std::ssize(starts) - 1};
    for (std::int64_t i = 0; i < model.classes; ++i)
      model.width = std::max<std::int64_t>(model.width, starts[i + 1] - starts[i]);
    model.class_starts = upload(starts);
    model.embedding = normal(model.vocab * model.dim, 0.5);
    model.hidden_weight = normal(context_words * model.dim * model.hidden, 1 / std::sqrt(context_words * model.dim));
    model.class_weight = normal(model.hidden * model.classes, 0.01);
    model.word_weight = normal(model.hidden * model.vocab, 0.01);
    model.hidden_bias = upload(std::vector<float>(model.hidden));
    model.class_bias = upload(std::vector<float>(model.classes));
    model.word_bias = upload(std::vector<float>(model.vocab));
    args.batch = batch;
    args.rate = 1;
    args.decay = 1e-5F;
    args.dropout = 0.2F;
    args.step = upload(std::vector<std::int64_t>{0});
    must(workspace.allocate(context.device(), ngram_lm_workspace_bytes(args)));
  }

  kernels::Context context;
  kernels::NgramLmArgs args;
  kernels::DeviceBuffer workspace;
  std::mt19937 random{1};

 private:
  template <class T>
  T* upload(const std::vector<T>& values) {
    kernels::DeviceBuffer& buffer = buffers_.emplace_back();
    must(buffer.allocate(context.device(), values.size() * sizeof(T)));
    must(kernels::copy_async(buffer.data(), values.data(), buffer.bytes(), context.stream()));
    must(context.synchronize());
    return buffer.data<T>();
  }

  float* normal(std::int64_t count, double deviation) {
    std::normal_distribution<float> distribution(0, static_cast<float>(deviation));
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return distribution(random); });
    return upload(values);
  }

  std::vector<kernels::DeviceBuffer> buffers_;
};

void train(const Corpus& corpus) {
  Trainer trainer(corpus);
  Examples training(corpus.training, trainer.context, trainer.random);
  Examples held_out(corpus.held_out, trainer.context, trainer.random);
  std::printf("%zu words to train on, %zu held out, %zu distinct, in %ld classes\n", corpus.training.size(),
              corpus.held_out.size(), corpus.counts.size(), trainer.args.model.classes);
  std::printf("unigram model: held-out perplexity %.1f\n", corpus.unigram_perplexity());
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    const double seen =
        training.run(kernels::ngram_lm_step, trainer.args, trainer.workspace.as_workspace(), trainer.context);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    const double unseen =
        held_out.run(kernels::ngram_lm_loss, trainer.args, trainer.workspace.as_workspace(), trainer.context);
    std::printf("epoch %2d: %8.0f words/s, training perplexity %.1f, held-out perplexity %.1f\n", epoch,
                static_cast<double>(corpus.training.size()) / took.count(), seen, unseen);
    if (epoch >= epochs / 2) trainer.args.rate *= 0.7F;
  }
}

}  // namespace

int main(int count, char** words) {
  std::vector<std::filesystem::path> paths(words + 1, words + count);
  if (!paths.empty() && paths.front().string().starts_with('-')) {
    std::fputs("usage: ngram_lm [FILE or FOLDER]...   by default /usr/share/common-licenses\n", stderr);
    return 2;
  }
  if (paths.empty()) paths.emplace_back("/usr/share/common-licenses");
  try {
    train(Corpus::read(paths));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ngram_lm: %s\n", error.what());
    return 1;
  }
}
