#include "harness/report/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "harness/support/text.hpp"

namespace assay {

void ProgressBar::begin(std::size_t total) {
  total_ = total;
  enabled_ = isatty(STDERR_FILENO) != 0 && total > 0;
  elapsed_ = {};
}

void ProgressBar::draw() {
  constexpr std::size_t bar_width = 24;
  if (!enabled_ || elapsed_.seconds() < 1 || (visible_ && since_drawn_.seconds() < 0.1)) return;
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const std::string line =
      fmt::format("[{:-<{}}] {}/{}  {:.0f} s  {}", std::string(bar_width * std::min(done_, total_) / total_, '#'),
                  bar_width, done_, total_, elapsed_.seconds(), printable(label_));
  fmt::print(stderr, "\r{}\x1b[K", line.substr(0, (window.ws_col > 0 ? window.ws_col : 80) - 1));
  visible_ = true;
  since_drawn_ = {};
}

void ProgressBar::clear() {
  if (visible_) fmt::print(stderr, "\r\x1b[K");
  visible_ = false;
}

}  // namespace assay
