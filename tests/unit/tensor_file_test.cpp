#include <fmt/format.h>

#include "harness/data/stored_tensor.hpp"
#include "harness/support/failure.hpp"
#include "tests/support/sandbox.hpp"

namespace assay::test {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& type, const char* fortran, const std::string& shape, const std::string& data) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran, shape);
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string safetensors(const std::string& header, const std::string& data) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + data;
}

std::vector<double> values(const StoredTensor& stored, DType type) {
  const HostTensor tensor = stored.read_as(type, "x");
  std::vector<double> all(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) all[i] = tensor.at(i);
  return all;
}

TEST(Npy, ReadsFortranOrder) {
  EXPECT_THAT(values(parse_npy(npy("|u1", "True", "(2, 3)", "\1\4\2\5\3\6")), DType::i32),
              ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(values(parse_npy(npy("|u1", "True", "(2, 2, 2)", "\1\5\3\7\2\6\4\10")), DType::f32),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(Npy, ReadsEitherByteOrder) {
  EXPECT_THAT(values(parse_npy(npy(">i2", "False", "(2,)", "\xFF\xFE\1\2")), DType::i32), ElementsAre(-2, 258));
  EXPECT_THAT(values(parse_npy(npy("<i2", "False", "(2,)", "\xFE\xFF\2\1")), DType::i32), ElementsAre(-2, 258));
  EXPECT_THAT(values(parse_npy(npy(">f8", "False", "()", "\x3F\xF8\0\0\0\0\0\0"s)), DType::f32), ElementsAre(1.5));
  EXPECT_THAT(values(parse_npy(npy("<f2", "False", "(2,)", "\0\xC1\1\0"s)), DType::f32), ElementsAre(-2.5, 0x1p-24));
}

TEST(Npy, RefusesWhatTheTypeCannotHold) {
  EXPECT_THROW(values(parse_npy(npy("<i8", "False", "()", "\0\0\0\x80\0\0\0\0"s)), DType::i32), Failure);
  EXPECT_THROW(values(parse_npy(npy("<u4", "False", "()", "\0\0\1\0"s)), DType::f16), Failure);
  EXPECT_THROW(parse_npy(npy("<c8", "False", "()", std::string(8, 0))), Failure);
  EXPECT_THROW(parse_npy(npy("<f4", "False", "(4611686018427387904, 4)", "")), Failure);
}

TEST(Safetensors, ReadsTheNamedTensor) {
  const std::string file = safetensors(
      R"({"a":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{"dtype":"BF16","shape":[1],"data_offsets":[1,3]}})",
      "\7\xC0\x3F");
  EXPECT_THAT(values(parse_safetensors(file, "a"), DType::i32), ElementsAre(7));
  EXPECT_THAT(values(parse_safetensors(file, "b"), DType::f32), ElementsAre(1.5));
  EXPECT_THROW(parse_safetensors(file, "c"), Failure);
}

TEST(TensorFiles, EveryTruncationIsRefused) {
  const std::string array = npy_header(DType::i32, {2}) + std::string(8, 1);
  const std::string keyed = safetensors(R"({"a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}})", "\1\1\1\1");
  EXPECT_EQ(parse_npy(array).shape, parse_safetensors(keyed, "a").shape);
  for (std::size_t size = 0; size < array.size(); ++size) EXPECT_THROW(parse_npy(array.substr(0, size)), Failure);
  for (std::size_t size = 0; size < keyed.size(); ++size) {
    EXPECT_THROW(parse_safetensors(keyed.substr(0, size), "a"), Failure);
  }
}

}  // namespace
}  // namespace assay::test
