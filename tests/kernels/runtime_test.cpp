#include <cublas_v2.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "assay/kernels/devices.hpp"
#include "tests/kernels/on_stream.hpp"

namespace assay::test {
namespace {

using kernels::DeviceLock;
using kernels::WhenLocked;
using Code = kernels::Status::Code;

/// Locks are files named by a UUID, so this needs no GPU.
class Locks : public Sandbox {
 protected:
  Locks() { setenv("ASSAY_LOCK_DIR", path("").c_str(), 1); }
  ~Locks() override { unsetenv("ASSAY_LOCK_DIR"); }
};

TEST_F(Locks, TwoProcessesContendAndKillingTheHolderFreesIt) {
  const std::string signal_file = path("held");
  const pid_t holder = fork();
  if (holder == 0) {
    DeviceLock lock;
    if (lock.acquire(0, "GPU-a", WhenLocked::wait).ok()) write("held", "");
    alarm(60);
    pause();
  }
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(signal_file); }));
  DeviceLock lock;
  EXPECT_EQ(lock.acquire(0, "GPU-a", WhenLocked::fail).code(), Code::unavailable);
  EXPECT_TRUE(lock.acquire(1, "GPU-b", WhenLocked::fail).ok());
  kill(holder, SIGKILL);
  EXPECT_TRUE(lock.acquire(0, "GPU-a", WhenLocked::wait).ok());
  waitpid(holder, nullptr, 0);
}

TEST_F(Locks, TheProgramWaitsForTheGpuThatALibraryUserHolds) {
  REQUIRE_GPU();
  std::vector<DeviceLock> locks;
  must(kernels::lock_least_busy(1, WhenLocked::fail, locks));
  const std::string device = "cuda:" + std::to_string(locks[0].device());
  configure(R"({"op": "cube", "variants": "right"})");
  Process driver({"sh", "-c", R"(exec "$0" run config.json --device "$1" 2>log)", program(), device}, path(""));
  EXPECT_TRUE(eventually([&] { return exists(path("log")) && read("log").find("waiting") != std::string::npos; }));
  EXPECT_FALSE(exists(path("assay-report.json")));
  locks.clear();
  EXPECT_THAT(driver.wait(), Exits(0));
}

using Runtime = OnStream;

TEST_F(Runtime, APoolHandsOutItsContextsInTurnEachWithItsOwnHandle) {
  kernels::ContextPool pool;
  must(pool.create({0}, 2));
  kernels::Context* first = pool.next();
  kernels::Context* second = pool.next();
  EXPECT_NE(first->stream(), second->stream());
  EXPECT_EQ(pool.next(), first);
  cublasHandle_t handle = nullptr;
  cudaStream_t stream = nullptr;
  must(second->blas(handle));
  cublasGetStream(handle, &stream);
  EXPECT_EQ(stream, second->stream());
}

TEST_F(Runtime, APackGoesUpAlignedAndComesBack) {
  std::vector<float> dense{1, 2, 3};
  const std::vector<std::int64_t> keys{4, 9};
  std::vector<std::int32_t> values{5, 6};
  kernels::TensorPack pack;
  const auto on_dense = pack.add(dense.data(), dense.size());
  const auto on_sparse = pack.add_sparse(keys.data(), values.data(), keys.size());
  must(pack.upload(context));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(pack.on_device(on_sparse.values)) % 256, 0U);
  EXPECT_EQ(download(pack.on_device(on_sparse.keys), 2), keys);
  must(kernels::fill_async(pack.on_device(on_dense), 0, sizeof(float), context.stream()));
  must(pack.download(context));
  EXPECT_THAT(dense, ElementsAre(0, 2, 3));
  EXPECT_THAT(values, ElementsAre(5, 6));
}

TEST_F(Runtime, APitchedCopyTakesPartOfEachRow) {
  const int* matrix = upload<int>({1, 2, 3, 4, 5, 6});
  kernels::PinnedBuffer host;
  must(host.allocate(16));
  must(kernels::copy_pitched_async(host.data(), 8, matrix + 1, 12, 8, 2, context.stream()));
  must(context.synchronize());
  EXPECT_THAT(std::vector(host.data<int>(), host.data<int>() + 4), ElementsAre(2, 3, 5, 6));
}

TEST_F(Runtime, ErrorsNameTheCallAndItsCause) {
  kernels::DeviceBuffer buffer;
  const kernels::Status status = buffer.allocate(0, std::size_t{1} << 50);
  EXPECT_EQ(status.code(), Code::out_of_memory);
  EXPECT_EQ(status.message(), "cudaMalloc: out of memory");
  EXPECT_FALSE(kernels::Context().create(999).ok());
  EXPECT_TRUE(buffer.allocate(0, 16).ok());
}

}  // namespace
}  // namespace assay::test
