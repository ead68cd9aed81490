#include <fmt/format.h>

#include "harness/data/stored_tensor.hpp"
#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

class BadInput : public Sandbox {
 protected:
  /// One line that holds each fragment, with the earlier report left alone.
  void expect_refusal(Words arguments, const Words& fragments, int exit = 2) const {
    write("assay-report.json", "earlier");
    const Outcome outcome = assay(std::move(arguments));
    EXPECT_THAT(outcome, Exits(exit));
    for (const std::string& fragment : fragments) EXPECT_THAT(outcome.err, HasSubstr(fragment));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
    EXPECT_EQ(read("assay-report.json"), "earlier");
  }

  void refuses_config(const std::string& config, const Words& fragments, int exit = 2) const {
    SCOPED_TRACE(config.substr(0, 300));
    write("bad.json", config);
    expect_refusal({"run", "bad.json", "--device", "cpu"}, fragments, exit);
  }

  /// The faulty experiment is on line 2, after a good one that must not run.
  void refuses(const std::string& experiment, Words fragments, int exit = 2) const {
    fragments.emplace_back("bad.json:2:");
    refuses_config(fmt::format("{{\"experiments\": [{{\"name\": \"good\", \"op\": \"rna_loss\"}},\n{}]}}", experiment),
                   fragments, exit);
  }
};

TEST_F(BadInput, MisspeltNamesGetTheNearestValidOne) {
  refuses(R"({"op": "rna_los"})", {"experiments[1].op", R"(did you mean "rna_loss")"});
  refuses(R"({"op": "rna_loss", "parms": {}})", {R"(did you mean "params")"});
  refuses(R"({"op": "rna_loss", "params": {"vocb": 3}})", {R"(did you mean "vocab")"});
  refuses(R"({"op": "rna_loss", "variants": ["tunde"]})", {R"(did you mean "tuned")"});
  refuses(R"({"op": "rna_loss", "inputs": {"lables": 1}})", {R"(did you mean "labels")"});
  refuses(R"({"op": "rna_loss", "timing": {"mode": "warm"}})", {"cold, hot, graph"});
  refuses(R"({"op": "rna_loss", "op": "rna_loss"})", {"repeated"});
}

TEST_F(BadInput, TensorOpsRefuseByName) {
  if (!has_family("tensor")) GTEST_SKIP() << "built without the tensor ops";
  refuses(R"({"op": "reduce_sum", "params": {"shape": "4x5", "axis": 2}})", {"axis must be from -2 to 1"});
  refuses(R"({"op": "negate", "params": {"shape": "1x1x1x1x1x1x1x1x1"}})", {"shape must have from 0 to 8 axes"});
  refuses(R"({"op": "topk", "params": {"shape": "4x5", "k": 6}})", {"k must be from 0 to the axis's length, 5"});
  refuses(R"({"op": "split", "params": {"shape": "4x5", "parts": 2}})", {"parts must divide"});
  refuses(R"({"op": "add", "inputs": {"a": [1, 2], "b": [1, 2, 3]}})", {"inputs.b", "the shape is [3]"});
  refuses(R"({"op": "matmul", "inputs": {"a": [[1, 2]], "b": [[1], [2], [3]]}})", {"inputs.b", "which here is [2,1]"});
  refuses(R"({"op": "concat", "inputs": {"x0": [[1], [2]], "x1": [[1, 2]]}})", {"inputs.x1", "which here is [2,2]"});
  refuses(R"({"op": "copy_blocks", "inputs": {"target_index": [3, 1, 3]}})", {"target_index[2] is 3", "distinct"});
  refuses(R"({"op": "copy_strided", "params": {"rows": 2, "cols": 2}, "inputs": {"source": [1, 2, 3]}})",
          {"past the end of source"});
  refuses(R"({"op": "sparse_matmul", "inputs": {"b_keys": [5, 4]}})", {"b_keys[1] is 4", "sorted"});
}

TEST_F(BadInput, LanguageModelOpsNameTheRow) {
  if (!has_family("lm")) GTEST_SKIP() << "built without the language-model ops";
  refuses(R"({"op": "embedding", "params": {"vocab": 5}, "inputs": {"ids": [0, -1, 5]}})",
          {"ids[2] is 5", "from -1 to 4"});
  refuses(R"({"op": "softmax_cross_entropy", "params": {"shape": "2x3"}, "inputs": {"targets": [0, -2]}})",
          {"targets[1] is -2"});
  refuses(R"({"op": "segment_linear", "params": {"shape": "2x3"}, "inputs": {"segments": [[0, 4], [290, 11]]}})",
          {"segments[1,1] is 11", "from 0 to 10"});
  refuses(R"({"op": "segment_softmax", "params": {"shape": "1x3"}, "inputs": {"segments": [[9, 4]]}})",
          {"segments[0,1] is 4"});
  refuses(R"({"op": "segment_loss", "params": {"shape": "1x3"}, "inputs": {"segments": [[9, 2]], "targets": [11]}})",
          {"targets[0] is 11", "segment"});
  refuses(R"({"op": "ngram_lm_step", "inputs": {"class_starts": [0, 100, 200]}})", {"class_starts[2] is 200", "vocab"});
}

TEST_F(BadInput, ValuesOfTheWrongKindOrRange) {
  refuses(R"({"op": "rna_loss", "params": {"batch": "8"}})", {"must be an integer"});
  refuses(R"({"op": "rna_loss", "params": {"batch": -1}})", {"batch"});
  refuses(R"({"op": "rna_loss", "params": {"batch": []}})", {"empty"});
  refuses(R"({"op": "rna_loss", "params": {"blank": 28}})", {"blank must be from 0 to 27"});
  refuses(R"({"op": "rna_loss", "tolerance": {"rtol": -1}})", {"at least 0"});
  refuses(R"({"name": "good", "op": "rna_loss"})", {"its own \"name\""});
}

TEST_F(BadInput, TensorValuesThatTheOpCannotTake) {
  refuses(R"({"op": "rna_loss", "inputs": {"labels": [[1, 28]]}})", {"labels[0,1] is 28", "from 0 to 27"});
  refuses(R"({"op": "rna_loss", "inputs": {"labels": [[1, 0]]}})", {"that is the blank symbol"});
  refuses(R"({"op": "rna_loss", "inputs": {"labels": [[1.5]]}})", {"which i32 can't hold"});
  refuses(R"({"op": "rna_loss", "inputs": {"frame_lengths": [51]}})", {"from 0 to 50"});
  refuses(R"({"op": "rna_loss", "inputs": {"labels": [[1, 2], [3]]}})", {"must be a list of 2"});
}

TEST_F(BadInput, TensorFiles) {
  const std::string whole = npy_header(DType::f32, {1, 2, 2, 3}) + std::string(48, '\0');
  write("short.npy", whole.substr(0, whole.size() - 1));
  write("whole.npy", whole);
  write("text.npy", "not an array");
  write("short.safetensors", std::string("\x40\0\0\0\0\0\0\0{}", 10));
  const auto with = [](const std::string& file) {
    return R"({"op": "rna_loss", "params": {"vocab": 4}, "inputs": {"log_probs": ")" + file + "\"}}";
  };
  refuses(with("short.npy"), {"short.npy", "truncated"});
  refuses(with("whole.npy"), {"whole.npy", "the shape is [1,2,2,3]"});
  refuses(with("text.npy"), {"text.npy"});
  refuses(with("absent.npy"), {"absent.npy", "No such file"});
  refuses(with("short.safetensors:x"), {"short.safetensors", "truncated"});
  refuses(with("weights.bin"), {"weights.bin"});
}

TEST_F(BadInput, Limits) {
  refuses(R"({"op": "rna_loss", "params": {"batch": 100000, "max_frames": 10000, "vocab": 10000}})",
          {"too large for memory"}, 3);
  std::vector<int> sizes(400);
  std::iota(sizes.begin(), sizes.end(), 1);
  refuses(json_text({{"op", "rna_loss"}, {"params", {{"batch", sizes}, {"max_frames", sizes}}}}), {"limit is 100000"});
  refuses_config(std::string(100'000, '['), {"nesting is deeper than the limit of 64"});
  refuses_config(std::string((16 << 20) + 1, ' '), {"16 MiB"});
}

TEST_F(BadInput, FilesThatAreNoConfig) {
  refuses_config("", {"bad.json:1:1", "not valid JSON"});
  refuses_config("{\"experiments\": [\n{\"op\": \"rna", {"bad.json:2:", "not valid JSON"});
  refuses_config("[]", {"must be an object"});
  refuses_config(R"({"experiments": []})", {"empty"});
  refuses_config(R"({"version": 2, "novelty": true})", {"up to version 1"});
}

TEST_F(BadInput, CommandLines) {
  configure(R"({"op": "cube"})");
  expect_refusal({"run", "absent.json"}, {"absent.json"});
  expect_refusal({"run", "config.json", "--device", "cpu", "--filter", "nothing"}, {"matches no case"});
  expect_refusal({"run", "config.json", "--filter", "("}, {"regular expression"});
  expect_refusal({"run", "config.json", "--device", "gpu"}, {"--device"});
  expect_refusal({"run", "config.json", "--device", "cuda:99"}, {"GPU"}, 3);
  expect_refusal({"run", "config.json", "--out", "config.json"}, {"overwrite"});
  expect_refusal({"run", "config.json", "--device", "cpu", "--resume"}, {"assay-report.json"});
  EXPECT_THAT(assay({"run", "config.json", "--frobnicate"}), Exits(2));
  EXPECT_THAT(assay({}), Exits(2));
}

TEST_F(BadInput, AskingForAGpuWhereThereIsNoneIsAnError) {
  const Outcome outcome =
      execute({"env", "CUDA_VISIBLE_DEVICES=", program(), "run", "conformance/rna", "--device", "cuda"});
  EXPECT_THAT(outcome, Exits(3));
  EXPECT_FALSE(std::filesystem::exists(path("assay-report.json")));
}

}  // namespace
}  // namespace assay::test
