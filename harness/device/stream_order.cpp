#include "harness/device/stream_order.hpp"

#include <algorithm>

namespace assay {

void StreamOrder::launch(Stream stream) { ++streams_[stream][stream]; }

void StreamOrder::record(Event event, Stream stream) { events_[event] = streams_[stream]; }

void StreamOrder::wait(Stream stream, Event event) { advance(streams_[stream], events_[event]); }

bool StreamOrder::has_unjoined_launch(const std::function<bool(Stream)>& is_awaited) const {
  Clock launched;
  Clock joined;
  for (const auto& [stream, clock] : streams_) {
    advance(launched, clock);
    if (is_awaited(stream)) advance(joined, clock);
  }
  return joined != launched;
}

void StreamOrder::advance(Clock& clock, const Clock& to) {
  for (const auto& [stream, launches] : to) clock[stream] = std::max(clock[stream], launches);
}

}  // namespace assay
