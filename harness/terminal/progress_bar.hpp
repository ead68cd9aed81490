#pragma once

#include <string>

#include "harness/support/clock.hpp"

namespace assay {

/// On standard error, when that is a terminal and the run has lasted long enough to need one.
class ProgressBar {
 public:
  void begin(std::size_t total);
  /// Shows only the time and what is running.
  void begin_uncounted();
  void now_running(std::string label) { label_ = std::move(label); }
  void advance() { ++done_; }
  void draw();
  void clear();

 private:
  std::size_t total_ = 0;
  std::size_t done_ = 0;
  std::string label_;
  bool enabled_ = false;
  bool visible_ = false;
  WallClock elapsed_, since_drawn_;
};

}  // namespace assay
