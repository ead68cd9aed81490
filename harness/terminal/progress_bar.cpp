#include "harness/terminal/progress_bar.hpp"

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

void ProgressBar::begin_uncounted() {
  begin(1);
  total_ = 0;
}

void ProgressBar::draw() {
  constexpr std::size_t bar_width = 24;
  if (!enabled_ || elapsed_.seconds() < 1 || (visible_ && since_drawn_.seconds() < 0.1)) return;
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const std::string bar =
      total_ == 0 ? ""
                  : fmt::format("[{:-<{}}] {}/{}  ", std::string(bar_width * std::min(done_, total_) / total_, '#'),
                                bar_width, done_, total_);
  const std::string line = fmt::format("{}{:.0f} s  {}", bar, elapsed_.seconds(), printable(label_));
  std::fprintf(stderr, "\r%.*s\x1b[K", (window.ws_col > 0 ? window.ws_col : 80) - 1, line.c_str());
  visible_ = true;
  since_drawn_ = {};
}

void ProgressBar::clear() {
  if (visible_) std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

}  // namespace assay
