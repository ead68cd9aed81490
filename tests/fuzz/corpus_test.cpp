// Replays the corpus. A file is accepted if its name starts with "good", and otherwise refused with a message.

#include "harness/support/failure.hpp"
#include "tests/fuzz/readers.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

void replay(const std::string& folder, void (*reader)(std::string_view)) {
  for (const auto& file : std::filesystem::directory_iterator(installed("share/assay/corpus/" + folder))) {
    SCOPED_TRACE(file.path());
    if (file.path().filename().string().starts_with("good")) {
      EXPECT_NO_THROW(reader(read_file(file)));
    } else {
      EXPECT_THROW(reader(read_file(file)), Failure);
    }
  }
}

TEST(Corpus, Configs) { replay("config", fuzz::config); }
TEST(Corpus, TensorFiles) { replay("tensor_file", fuzz::tensor_file); }
TEST(Corpus, Reports) { replay("report", fuzz::report); }

}  // namespace
}  // namespace assay::test
