// What only callers of the library see: many steps in a row, invalid data, and gradients left out.

#include "assay/kernels/lm.hpp"

#include <cuda_runtime_api.h>

#include "harness/config/host_inputs.hpp"
#include "tests/kernels/on_stream.hpp"

namespace assay::test {
namespace {

class LmLibrary : public OnStream {
 protected:
  using Reals = std::vector<float>;
  using Integers = std::vector<std::int32_t>;
};

TEST_F(LmLibrary, IdsTargetsAndSegmentsOutOfRangeCountAsPadding) {
  const Integers bad{1, 2, -7, INT32_MAX};
  kernels::EmbeddingArgs lookup{.vocab = 2,
                                .dim = 1,
                                .batch = 4,
                                .ids = upload(bad),
                                .table = upload(Reals{5, 6}),
                                .y = upload(Reals(4, NAN)),
                                .d_y = upload(Reals{1, 2, 3, 4}),
                                .d_table = upload(Reals(2, NAN))};
  must(embedding(lookup, {}, context.stream()));
  must(embedding_backward(lookup, scratch(embedding_backward_workspace_bytes(lookup)), context.stream()));
  EXPECT_THAT(download(static_cast<float*>(lookup.y), 4), ElementsAre(6, 0, 0, 0));
  EXPECT_THAT(download(static_cast<float*>(lookup.d_table), 2), ElementsAre(0, 1));

  const kernels::CrossEntropyArgs loss{.rows = 4,
                                       .columns = 2,
                                       .logits = upload(Reals(8)),
                                       .targets = upload(bad),
                                       .losses = upload(Reals(4, NAN)),
                                       .d_logits = upload(Reals(8, NAN))};
  must(softmax_cross_entropy_fused(loss, {}, context.stream()));
  EXPECT_THAT(download(loss.losses, 4), ElementsAre(testing::FloatEq(std::log(2.0F)), 0, 0, 0));
  EXPECT_THAT(download(static_cast<float*>(loss.d_logits), 8), ElementsAre(0.5F, -0.5F, 0, 0, 0, 0, 0, 0));

  kernels::SegmentLinearArgs layer{{.batch = 4,
                                    .inputs = 1,
                                    .outputs = 3,
                                    .width = 2,
                                    .segments = upload(Integers{1, 2, 2, 2, -1, 2, 0, 3}),
                                    .x = upload(Reals(4, 2))},
                                   upload(Reals{1, 10, 100}),
                                   nullptr,
                                   upload(Reals(8, NAN)),
                                   upload(Reals(8, 1))};
  layer.d_bias = upload(Reals(3, NAN));
  const kernels::Workspace workspace = scratch(segment_workspace_bytes(layer));
  must(segment_linear(layer, workspace, context.stream()));
  must(segment_linear_backward(layer, workspace, context.stream()));
  EXPECT_THAT(download(static_cast<float*>(layer.y), 8), ElementsAre(20, 200, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(download(static_cast<float*>(layer.d_bias), 3), ElementsAre(0, 1, 1));
}

/// The op's reference, which keeps its weights in double, beside one captured graph of its `tuned` variant.
class Training : public OnStream, public testing::WithParamInterface<std::pair<std::int64_t, std::string>> {
 protected:
  Action capture(const Action& work) {
    work();  // The first call makes the cuBLAS handle
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    EXPECT_EQ(cudaStreamBeginCapture(context.stream(), cudaStreamCaptureModeGlobal), cudaSuccess);
    work();
    EXPECT_EQ(cudaStreamEndCapture(context.stream(), &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&runnable, graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
    return [this, owned = std::shared_ptr<CUgraphExec_st>(runnable, cudaGraphExecDestroy)] {
      cudaGraphLaunch(owned.get(), context.stream());
    };
  }

  void put(const Tensor& from, const Tensor& to) {
    must(kernels::copy_async(to.data(), from.data(), from.bytes(), context.stream()));
  }

  /// Each word follows from the one before it, so there is something to learn.
  static void draw_batch(const Call& call, Random& random) {
    const Tensor& contexts = call["contexts"];
    const std::int64_t vocab = call["embedding"].dim(0);
    for (std::int64_t i = 0; i < contexts.size(); ++i) {
      const std::int64_t word = random.integer(0, vocab - 1);
      contexts.set(i, static_cast<double>(word));
      call["targets"].set(i / contexts.dim(1), static_cast<double>((7 * word + random.integer(0, 1)) % vocab));
    }
  }
};

TEST_P(Training, TheLossFollowsTheReferenceForTwoHundredSteps) {
  Experiment experiment;
  experiment.op = "ngram_lm_step";
  experiment.passes = {Pass::forward};
  experiment.params = {{"classes", GetParam().first},
                       {"activation", GetParam().second},
                       {"batch", std::int64_t{256}},
                       {"dim", std::int64_t{32}},
                       {"hidden", std::int64_t{128}},
                       {"decay", 1e-4},
                       {"rate", 1.0}};
  const auto op = experiment.declare();
  const TensorSet inputs = make_host_inputs(experiment, *op).tensors;
  TensorSet exact(op->tensors.size());
  Call::State device(*op, Pass::forward);
  for (const TensorSpec& tensor : op->tensors) {
    if (!tensor.in(Pass::forward)) continue;
    exact[tensor.index] =
        tensor.is_read() ? converted(inputs[tensor.index], widened(tensor.type)) : HostTensor(DType::f64, tensor.shape);
    device.tensors[tensor.index] = Tensor(scratch(tensor.bytes()).data, tensor.type, tensor.shape);
  }
  const Call::State host = host_call(*op, Pass::forward, exact);
  const VariantSpec& tuned = *op->find_variant("tuned");
  const kernels::Workspace workspace = scratch(tuned.workspace_bytes(Call(device)));
  device.workspace = {workspace.data, workspace.bytes};
  device.stream = context.stream();
  const auto put_inputs = [&] {
    for (const TensorSpec* input : op->inputs(Pass::forward)) put(inputs[input->index], device.tensors[input->index]);
  };
  put_inputs();
  const Action step = capture([&] { tuned.forward(Call(device)); });
  put_inputs();

  Random random(1);
  std::vector<double> losses;
  double worst = 0;
  for (int i = 0; i < 200; ++i) {
    draw_batch(Call(host), random);
    for (const char* name : {"contexts", "targets"}) put(Call(host)[name], Call(device)[name]);
    step();
    op->reference(Call(host));
    const double want = losses.emplace_back(Call(host)["loss"].at(0));
    const double got = download(Call(device)["loss"].data<float>(), 1).front();
    ASSERT_NEAR(got, want, 1e-3 * want) << "at step " << i;
    worst = std::max(worst, std::abs(got - want) / want);
  }
  EXPECT_LT(losses.back(), 0.75 * losses.front());
  std::cout << "The loss fell from " << losses.front() << " to " << losses.back() << ", and differed by at most "
            << worst << " of itself\n";
}

INSTANTIATE_TEST_SUITE_P(, Training,
                         testing::Values(std::pair{0, "tanh"}, std::pair{17, "tanh"}, std::pair{17, "relu"}),
                         [](const auto& each) {
                           return (each.param.first > 0 ? "classes_" : "full_") + each.param.second;
                         });

}  // namespace
}  // namespace assay::test
