#include "tests/support/gpu.hpp"

namespace assay::test {
namespace {

class Configs : public Sandbox {
 protected:
  /// A run's cases, without what differs between two runs.
  [[nodiscard]] Json result_of(const std::string& config) const {
    write("form.json", config);
    EXPECT_THAT(assay({"run", "form.json", "--device", "cpu", "--no-timing"}), Exits(0));
    Json cases = report().at("cases");
    for (Json& entry : cases) entry.erase("seconds");
    return cases;
  }
};

std::string as_utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += {static_cast<char>(big_endian ? unit >> 8 : unit), static_cast<char>(big_endian ? unit : unit >> 8)};
  }
  return bytes;
}

TEST_F(Configs, AsPeopleSaveThemGiveTheSameResult) {
  const std::string clean = R"({"seed": 3, "experiments": [{"name": "größe 𝛂", "op": "rna_loss"}]})";
  const std::u16string wide = Path(clean).u16string();
  const Json expected = result_of(clean);
  EXPECT_EQ(result_of("\xEF\xBB\xBF" + clean), expected);
  EXPECT_EQ(result_of("// one\r\n/* two\r\n */" + clean + "\r\n// three"), expected);
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(result_of(as_utf16(u"\uFEFF" + wide + u"\r\n", big_endian)), expected);
    write("unmarked.json", as_utf16(wide, big_endian));
    EXPECT_THAT(assay({"run", "unmarked.json"}), ExitsSaying(2, "save it as UTF-8"));
  }
}

TEST_F(Configs, TheSeedDecidesTheInputs) {
  const auto hashes = [this](const char* seed) {
    return result_of(std::string(R"({"experiments": [{"op": "rna_loss", "seed": )") + seed + "}]}").at(0).at("hashes");
  };
  EXPECT_EQ(hashes("1"), hashes("1"));
  EXPECT_NE(hashes("1").at("log_probs"), hashes("2").at("log_probs"));
}

TEST_F(Configs, SweepsKeepTheirOrderAndIdsAreSpeltAsDocumented) {
  ASSERT_THAT(run(R"({"name": "a/b,[c]", "op": "accumulate", "dtype": ["f32", "f16"],
                      "params": {"negate": false, "n": [1, 2], "alpha": 0.5}},
                     {"op": "hinge", "params": {"shape": "2x3"}, "passes": "train", "timing": {"mode": "hot"}})"),
              Exits(0));
  EXPECT_THAT(each(report(), "id"), ElementsAre("a%2Fb%2C%5Bc%5D:accumulate:f32:alpha=0.5:n=1:forward:cpu",
                                                "a%2Fb%2C%5Bc%5D:accumulate:f32:alpha=0.5:n=2:forward:cpu",
                                                "a%2Fb%2C%5Bc%5D:accumulate:f16:alpha=0.5:n=1:forward:cpu",
                                                "a%2Fb%2C%5Bc%5D:accumulate:f16:alpha=0.5:n=2:forward:cpu",
                                                "hinge:f32:shape=2x3:train:cpu:hot"));
}

TEST_F(Configs, SizesFollowFromGivenTensors) {
  ASSERT_THAT(run(R"({"op": "rna_loss", "passes": "forward", "inputs": {"labels": [[1, 2, 3], [3, 2, 1]]}})"),
              Exits(0));
  EXPECT_EQ(only_case().at("params").at("batch"), 2);
  EXPECT_EQ(only_case().at("params").at("max_labels"), 3);
}

TEST_F(Configs, EdgeSweepsReachEveryKindOfAwkwardCase) {
  ASSERT_THAT(run(R"({"op": "accumulate", "params": "edges"})"), Exits(0));
  const std::string text = read("assay-report.json");
  for (const char* part : {"n=0:", "n=1:", "n=31:", "n=33:", "n=257:", "n=1025:", "misalign=", "negate=true",
                           "data=wide", "data=ties", "data=tiny", "data=infinities"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

TEST_F(Configs, AReportNamesNoHostOrAbsolutePath) {
  ASSERT_THAT(run(R"({"op": "hinge"})"), Exits(0));
  const std::string host = execute({"uname", "-n"}).out;
  EXPECT_THAT(read("assay-report.json"), Not(HasSubstr("\"/")));
  EXPECT_THAT(read("assay-report.json"), Not(HasSubstr('"' + host.substr(0, host.size() - 1) + '"')));
}

class Schemas : public Sandbox {
 protected:
  void SetUp() override {
    if (!is_installed("jsonschema")) GTEST_SKIP() << "the jsonschema program is not installed";
  }

  [[nodiscard]] Outcome validate(const std::string& kind, const std::vector<Json>& documents) const {
    Words command{"jsonschema", installed("share/assay/configs/schemas/" + kind + ".schema.json")};
    for (const Json& document : documents) {
      command.insert(command.end(), {"-i", std::to_string(command.size()) + ".json"});
      write(command.back(), json_text(document));
    }
    return execute(command);
  }
};

TEST_F(Schemas, AcceptTheShippedConfigsAndRefuseAMisspeltKey) {
  std::vector<Json> configs;
  for (const auto& file : std::filesystem::recursive_directory_iterator(installed("share/assay/configs/"))) {
    if (file.path().extension() != ".json" || file.path().stem().extension() == ".schema") continue;
    configs.push_back(Json::parse(read_file(file), nullptr, true, true));
  }
  ASSERT_GT(configs.size(), 3U);
  EXPECT_THAT(validate("config", configs), Exits(0));
  EXPECT_THAT(validate("config", {Json::parse(R"({"experiments": [{"op": "x", "parms": {}}]})")}), Exits(1));
}

TEST_F(Schemas, AcceptAReportOfEveryStatusAndItsConfig) {
  ASSERT_THAT(run(R"({"op": "cube", "params": {"n": 3}, "timing": {"enabled": true}, "tolerance": {"rtol": 1e-5},
                      "variants": ["cpu_right", "cpu_nan_output", "cpu_throws", "cpu_even_only", "cpu_prepared"]})"),
              Exits(1));
  Json broken = report();
  EXPECT_THAT(validate("report", {broken}), Exits(0));
  EXPECT_THAT(validate("config", {broken.at("config")}), Exits(0));
  broken["cases"][0]["status"] = "fail";  // Yet it has a time
  EXPECT_THAT(validate("report", {broken}), Exits(1));
}

}  // namespace
}  // namespace assay::test
