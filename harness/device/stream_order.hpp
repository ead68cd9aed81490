#pragma once

#include <cstdint>
#include <functional>
#include <map>

namespace assay {

/// Which launches each stream has waited for, as a vector clock. It follows the host's calls, and so sees a race
/// whichever side wins it.
class StreamOrder {
 public:
  using Stream = void*;
  using Event = void*;

  void launch(Stream stream);
  void record(Event event, Stream stream);
  void wait(Stream stream, Event event);

  /// Whether some launch comes before the end of no stream that `is_awaited`.
  [[nodiscard]] bool has_unjoined_launch(const std::function<bool(Stream)>& is_awaited) const;

 private:
  using Clock = std::map<Stream, std::int64_t>;  ///< How many of each stream's launches come first
  static void advance(Clock& clock, const Clock& to);

  std::map<Stream, Clock> streams_;
  std::map<Event, Clock> events_;
};

}  // namespace assay
