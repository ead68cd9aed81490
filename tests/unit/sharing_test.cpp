#include "harness/device/sharing.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <random>
#include <thread>

#include "harness/terminal/heartbeat.hpp"

namespace assay::test {
namespace {

class SharedGpu : public testing::Test {
 protected:
  SharedGpu() { setenv("ASSAY_LOCK_DIR", folder_.path().c_str(), 1); }
  ~SharedGpu() override {
    earlier_.empty() ? unsetenv("ASSAY_LOCK_DIR") : setenv("ASSAY_LOCK_DIR", earlier_.c_str(), 1);
  }

 private:
  TemporaryFolder folder_;
  std::string earlier_ = std::getenv("ASSAY_LOCK_DIR") != nullptr ? std::getenv("ASSAY_LOCK_DIR") : "";
};

struct Counts {
  std::atomic<int> running, clashes, done;
};

void use_at_random(unsigned seed, Counts& counts) {
  Sharing sharing("GPU-a");
  std::mt19937 random(seed);
  const auto run = [&](bool must_be_alone) {
    const bool was_alone = ++counts.running == 1;
    std::this_thread::sleep_for(std::chrono::microseconds(300));
    if (--counts.running + (was_alone ? 0 : 1) > 0 && must_be_alone) ++counts.clashes;
  };
  for (int step = 0; step < 40; ++step) {
    const Sharing::Claim checking(sharing, Need::check);
    run(false);
    sharing.give_way();
    sharing.make_room();
    const Need need = std::array{Need::check, Need::time, Need::all_memory}.at(random() % 3);
    const Sharing::Claim more(sharing, need);
    if (need == Need::all_memory && sharing.has_company()) ++counts.clashes;
    run(need != Need::check);
  }
  ++counts.done;
}

pid_t in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(60);
  work();
  _exit(0);
}

TEST_F(SharedGpu, ChecksOverlap) {
  Sharing first("GPU-a");
  Sharing second("GPU-a");
  EXPECT_TRUE(first.was_first());
  EXPECT_FALSE(second.was_first());
  EXPECT_TRUE(first.has_other_users());
  EXPECT_FALSE(Sharing("GPU-b").has_other_users());
  const Sharing::Claim one(first, Need::check);
  EXPECT_FALSE(first.has_company());
  const Sharing::Claim another(second, Need::check);
  EXPECT_TRUE(first.has_company());
}

TEST_F(SharedGpu, WhatNeedsTheCardAloneGetsItAndNobodyWaitsForEver) {
  constexpr int processes = 5;
  void* memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Counts& counts = *new (memory) Counts{};
  std::array<pid_t, processes> children{};
  for (unsigned seed = 0; pid_t & child : children) child = in_child([&, own = ++seed] { use_at_random(own, counts); });
  for (const pid_t child : children) waitpid(child, nullptr, 0);
  EXPECT_EQ(counts.done, processes);
  EXPECT_EQ(counts.clashes, 0);
  munmap(memory, sizeof(Counts));
}

TEST_F(SharedGpu, ALongCheckGivesWayToATimer) {
  Sharing own("GPU-a");
  const Sharing::Claim checking(own, Need::check);
  const pid_t timer = in_child([] {
    Sharing other("GPU-a");
    const Sharing::Claim alone(other, Need::time);
  });
  int status = -1;
  while (waitpid(timer, &status, WNOHANG) == 0) own.give_way();
  EXPECT_EQ(status, 0);
}

int exit_code_of_a_hang(bool other_is_checking) {
  const pid_t child = in_child([&] {
    Sharing own("GPU-a");
    Sharing other("GPU-a");
    Heartbeat::end_process_on_hang(0.3, &Sharing::has_company_where_checking);
    const Heartbeat heartbeat("the case", 60);
    std::optional<Sharing::Claim> company;
    if (other_is_checking) company.emplace(other, Need::check);
    const Sharing::Claim checking(own, Need::check);
    const Phase phase(Phase::measure);
    pause();
  });
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_F(SharedGpu, AHangSaysWhetherOthersWereChecking) {
  EXPECT_EQ(exit_code_of_a_hang(false), Heartbeat::hung_exit_code);
  EXPECT_EQ(exit_code_of_a_hang(true), Heartbeat::crowded_out_exit_code);
}

}  // namespace
}  // namespace assay::test
