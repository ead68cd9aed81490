// The header's contracts on data that the harness refuses, or doesn't generate.

#include "assay/kernels/rna.hpp"

#include "assay/kernels/rnnt.hpp"
#include "tests/kernels/on_stream.hpp"

namespace assay::test {
namespace {

using kernels::RnaAlgorithm;
using kernels::RnaArgs;
using kernels::RnaScores;

TEST(RnaArguments, AreRefusedWithTheirCause) {
  EXPECT_THAT(rna_loss_forward(RnaArgs{.batch = -1}, {}, nullptr).message(), HasSubstr("rna_loss_forward: batch"));
  EXPECT_THAT(rna_loss_fused(RnaArgs{.vocab = 3, .blank = 3}, {}, nullptr).message(), HasSubstr("blank"));
  EXPECT_THAT(rna_loss_fused(RnaArgs{.batch = 1, .max_frames = 1, .vocab = 3}, {}, nullptr).message(),
              HasSubstr("scores is null"));
  EXPECT_TRUE(rna_loss_fused(RnaArgs{.vocab = 3}, {}, nullptr).ok());
}

TEST(RnaArguments, TheWorkspaceDoesNotGrowWithTheVocabulary) {
  for (const RnaScores kind : {RnaScores::log_probs, RnaScores::logits}) {
    const auto bytes = [kind](std::int64_t vocab) {
      return rna_workspace_bytes(
          RnaArgs{.kind = kind, .batch = 8, .max_frames = 500, .max_labels = 99, .vocab = vocab});
    };
    EXPECT_EQ(bytes(2), bytes(50'000));
    EXPECT_LT(bytes(2), 32U * 8 * 500 * 100);
  }
}

// The C interface promises this, and the Python package allocates by it.
TEST(RnaArguments, TheSavedBytesHaveASimpleBound) {
  for (const RnaScores kind : {RnaScores::log_probs, RnaScores::logits}) {
    for (const std::int64_t frames : {0, 1, 2, 15, 16, 17, 33, 500, 100'001}) {
      for (const std::int64_t labels : {0, 1, 31, 32, 33, 512, 100'001}) {
        const RnaArgs args{.kind = kind, .batch = 1, .max_frames = frames, .max_labels = labels, .vocab = 2};
        const std::int64_t cells = (frames + 66) * (labels + 33);
        const std::int64_t for_logits = kind == RnaScores::logits ? 8 : 0;
        EXPECT_LE(rna_saved_bytes(args), (4 + for_logits) * cells) << frames << " " << labels;
        EXPECT_LE(rnnt_saved_bytes(args), (8 + for_logits) * cells) << frames << " " << labels;
      }
    }
  }
}

class RnaLibrary : public OnStream, public testing::WithParamInterface<std::tuple<RnaAlgorithm, RnaScores>> {
 protected:
  static constexpr int frames = 3;
  static constexpr int labels = 2;
  static constexpr int vocab = 4;
  static constexpr std::ptrdiff_t per_sample = std::ptrdiff_t{frames} * (labels + 1) * vocab;
  const float uniform = std::log(1.0F / vocab);

  void run(const std::vector<float>& scores, const std::vector<int>& symbols, const std::vector<int>& frame_lengths,
           const std::vector<int>& label_lengths) {
    const RnaArgs args{.kind = std::get<1>(GetParam()),
                       .algorithm = std::get<0>(GetParam()),
                       .batch = std::ssize(frame_lengths),
                       .max_frames = frames,
                       .max_labels = labels,
                       .vocab = vocab,
                       .scores = upload(scores),
                       .labels = upload(symbols),
                       .frame_lengths = upload(frame_lengths),
                       .label_lengths = upload(label_lengths),
                       .costs = upload(std::vector<float>(frame_lengths.size(), 7)),
                       .d_scores = upload(std::vector<float>(scores.size(), 7))};
    must(rna_loss_fused(args, scratch(rna_workspace_bytes(args)), context.stream()));
    costs = download(args.costs, frame_lengths.size());
    gradient_ = download(static_cast<float*>(args.d_scores), scores.size());
  }

  [[nodiscard]] std::vector<float> gradient(int sample) const {
    return {gradient_.begin() + sample * per_sample, gradient_.begin() + (sample + 1) * per_sample};
  }

  std::vector<float> costs;

 private:
  std::vector<float> gradient_;
};

TEST_P(RnaLibrary, InvalidDataSpoilsOnlyItsOwnSample) {
  run(std::vector(7 * per_sample, uniform), {1, 2, 1, INT_MAX, -5, 1, 0, 1, 1, 2, 1, 2, 1, 2}, {3, 3, 3, 3, 4, 3, 1},
      {2, 2, 2, 2, 2, -1, 2});
  EXPECT_NEAR(costs[0], -std::log(3.0 / 64), 1e-5);  // Three paths of three symbols
  for (int sample = 1; sample <= 5; ++sample) EXPECT_TRUE(std::isnan(costs[sample])) << sample;
  EXPECT_EQ(costs[6], INFINITY);
  for (int sample = 1; sample <= 6; ++sample) EXPECT_THAT(gradient(sample), testing::Each(0));
}

TEST_P(RnaLibrary, PaddingMayHoldAnything) {
  std::vector<float> scores(2 * per_sample, uniform);
  for (std::ptrdiff_t i = 0; i < per_sample; ++i) {
    if (i / vocab / (labels + 1) >= 2 || i / vocab % (labels + 1) > 1) scores[per_sample + i] = NAN;
  }
  run(scores, {1, 2, 1, -9}, {2, 2}, {1, 1});
  EXPECT_NEAR(costs[1], -std::log(2.0 / 16), 1e-5);
  EXPECT_EQ(gradient(1), gradient(0));
}

INSTANTIATE_TEST_SUITE_P(, RnaLibrary,
                         testing::Combine(testing::Values(RnaAlgorithm::tuned, RnaAlgorithm::simple),
                                          testing::Values(RnaScores::log_probs, RnaScores::logits)));

}  // namespace
}  // namespace assay::test
