#pragma once

#include <string>

#include "lib/io/byte_input.hpp"
#include "lib/io/interrupt.hpp"

namespace millrace {

/// A pipe, FIFO or device. It holds what has been reached until told to forget it.
class PipeInput final : public ByteInput {
 public:
  /// The first `skip` bytes do not count.
  PipeInput(File file, std::int64_t skip) : ByteInput(file.name()), file_(std::move(file)), begin_(-skip) {}

  std::int64_t size() const override { return -1; }
  std::int64_t reach(std::int64_t end) override;
  void read(void* to, std::int64_t bytes, std::int64_t offset) override;

  void forget(std::int64_t before) { floor_ = std::max(floor_, before); }
  /// Reads straight into `to`, forgetting all up to there: at least `least` bytes, unless the input
  /// ends, and then as many more as have come, up to `most`.
  std::int64_t take(void* to, std::int64_t least, std::int64_t most, std::int64_t offset);

  /// Any thread. The input then ends where it would have to wait.
  void cancel() const { interrupt_.raise(); }
  /// Whether it has ended in that way.
  bool is_cancelled() const { return cancelled_; }
  /// Bytes read from the system; negative while skipping.
  std::int64_t received() const { return begin_ + held_; }
  /// Bytes that the system has for us.
  std::int64_t waiting() const { return file_.waiting(); }

 private:
  std::int64_t receive(char* to, std::int64_t most);

  File file_;
  Interrupt interrupt_;
  std::string buffer_;
  std::int64_t begin_;  ///< The offset of the buffer's start.
  std::int64_t held_ = 0;
  std::int64_t floor_ = 0;
  bool ended_ = false;
  bool cancelled_ = false;
};

}  // namespace millrace
