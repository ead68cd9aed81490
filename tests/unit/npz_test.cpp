// On the corpus's archives, which SciPy and Python's zipfile wrote.

#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

std::string archive(const std::string& name) { return read_file(installed("share/assay/corpus/tensor_file/" + name)); }

TEST(Npz, ReadsStoredDeflatedAndZip64Arrays) {
  for (const char* name : {"good-csr.npz", "good-csr-stored.npz", "good-zip64.npz"}) {
    const HostTensor data = parse_npz(archive(name), "data", Wanted::values).read_as(DType::f32, "data");
    EXPECT_THAT(std::vector(data.data<float>(), data.data<float>() + data.size()), ElementsAre(2.5, 1, 3)) << name;
    EXPECT_EQ(parse_npz(archive(name), "indptr", Wanted::shape).shape, Shape{4});
  }
}

TEST(Npz, NoTruncationOrChangedByteGivesOtherValues) {
  for (const char* name : {"good-csr.npz", "good-csr-stored.npz", "good-zip64.npz"}) {
    const std::string whole = archive(name);
    const StoredTensor right = parse_npz(whole, "data", Wanted::values);
    for (std::size_t place = 0; place < whole.size(); ++place) {
      std::string changed = whole;
      changed[place] ^= 0x55;
      for (const std::string& file : {changed, whole.substr(0, place)}) {
        try {
          EXPECT_EQ(*parse_npz(file, "data", Wanted::values).unpacked, *right.unpacked) << place;
        } catch (const Failure& refusal) {
          EXPECT_EQ(refusal.exit(), Exit::bad_input);
        }
      }
    }
  }
}

TEST(Npz, ASizeThatTheHeaderDoesNotCallForIsRefusedBeforeUnpacking) {
  std::string file = archive("good-csr.npz");
  file[file.rfind("data.npy") - 46 + 27] = 0x7F;
  EXPECT_THAT([&] { parse_npz(file, "data", Wanted::shape); },
              testing::ThrowsMessage<Failure>(HasSubstr("can't unpack to")));
}

}  // namespace
}  // namespace assay::test
