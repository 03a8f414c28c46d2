#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace millrace {

/// Bytes by their offset, whether they come from files or from a pipe. For one thread at a time.
class ByteInput {
 public:
  explicit ByteInput(std::string name) : name_(std::move(name)) {}
  ByteInput(const ByteInput&) = delete;
  ByteInput& operator=(const ByteInput&) = delete;
  virtual ~ByteInput() = default;

  /// As messages show it.
  const std::string& name() const { return name_; }
  /// -1 for a pipe.
  virtual std::int64_t size() const = 0;
  bool is_pipe() const { return size() < 0; }

  /// `end`, or the input's length if that is less. A pipe waits until it knows.
  virtual std::int64_t reach(std::int64_t end) = 0;
  /// Of bytes within reach.
  virtual void read(void* to, std::int64_t bytes, std::int64_t offset) = 0;

  /// Fewer than `count` only at the end.
  std::string bytes(std::int64_t offset, std::int64_t count) {
    std::string data(std::max<std::int64_t>(0, reach(offset + count) - offset), '\0');
    if (!data.empty()) read(data.data(), std::ssize(data), offset);
    return data;
  }

 private:
  std::string name_;
};

}  // namespace millrace
