// Holds a rank's output until the receiver is ready for it.
#pragma once

#include <cstdint>
#include <span>

namespace millrace {

/// A queue of bytes in a temporary file with no name, under TMPDIR.
class DiskQueue {
 public:
  DiskQueue();
  DiskQueue(const DiskQueue&) = delete;
  DiskQueue& operator=(const DiskQueue&) = delete;
  ~DiskQueue();

  std::int64_t size() const { return end_ - begin_; }
  void push(std::span<const char> bytes);
  /// Fills `bytes`, which must not be longer than size().
  void pop(std::span<char> bytes);

 private:
  int file_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace millrace
