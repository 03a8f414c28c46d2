#pragma once

#include <cstdint>
#include <span>

namespace millrace {

/// A queue of bytes in a temporary file with no name, under TMPDIR.
class Spool {
 public:
  Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  std::int64_t size() const { return end_ - begin_; }
  void push(std::span<const char> bytes);
  /// No more than it has.
  void pop(std::span<char> bytes);

 private:
  int file_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace millrace
