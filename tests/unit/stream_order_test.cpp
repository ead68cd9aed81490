#include "harness/device/stream_order.hpp"

#include <gtest/gtest.h>

namespace assay::test {
namespace {

class Streams : public testing::Test {
 protected:
  void join(char& waiting, char& awaited) {
    order.record(&event, &awaited);
    order.wait(&waiting, &event);
  }

  [[nodiscard]] bool is_racing() const {
    return order.has_unjoined_launch([this](StreamOrder::Stream stream) { return stream == &given; });
  }

  StreamOrder order;
  char given = 0, side = 0, third = 0, event = 0;  // Their addresses are the handles
};

TEST_F(Streams, AForkRacesFromItsLaunchUntilItsJoin) {
  order.launch(&given);
  join(side, given);
  EXPECT_FALSE(is_racing());
  order.launch(&side);
  EXPECT_TRUE(is_racing());
  join(given, side);
  EXPECT_FALSE(is_racing());
}

TEST_F(Streams, AnEventCoversOnlyWhatWasLaunchedBeforeIt) {
  order.launch(&side);
  order.record(&event, &side);
  order.launch(&side);
  order.wait(&given, &event);
  EXPECT_TRUE(is_racing());
}

TEST_F(Streams, AJoinMayGoThroughAnotherStreamButOnlyInOrder) {
  order.launch(&side);
  join(given, third);
  join(third, side);
  EXPECT_TRUE(is_racing());
  join(given, third);
  EXPECT_FALSE(is_racing());
}

TEST_F(Streams, AnEventThatIsRecordedAgainForgetsItsFirstStream) {
  order.launch(&side);
  order.record(&event, &side);
  join(given, third);
  EXPECT_TRUE(is_racing());
}

}  // namespace
}  // namespace assay::test
