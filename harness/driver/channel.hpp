#pragma once

#include <optional>

#include "harness/support/files.hpp"
#include "harness/support/json.hpp"

namespace assay {

/// One JSON message per line over a socket, between the driver and a worker.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// Does nothing once the other side is gone; `receive` then says so.
  void send(const Json& message) const;

  /// Nothing if no whole message came in time (a negative time is no limit), a signal came first, or it is closed.
  std::optional<Json> receive(int milliseconds);
  [[nodiscard]] bool closed() const { return closed_; }

 private:
  Descriptor socket_;
  std::string pending_;
  std::size_t scanned_ = 0;
  bool closed_ = false;
};

}  // namespace assay
