// The interface through which format readers get their bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace millrace {

/// A source of bytes that are addressed by offset, whether they come from files or from a pipe. Only one thread may use
/// it at a time.
class ByteInput {
 public:
  explicit ByteInput(std::string name) : name_(std::move(name)) {}
  ByteInput(const ByteInput&) = delete;
  ByteInput& operator=(const ByteInput&) = delete;
  virtual ~ByteInput() = default;

  /// The input's name, as messages show it.
  const std::string& name() const { return name_; }
  /// The length in bytes, or -1 for a pipe.
  virtual std::int64_t size() const = 0;
  bool is_pipe() const { return size() < 0; }

  /// Makes the bytes before `end` readable. Returns `end`, or the input's length if that is less. A pipe waits until it
  /// knows.
  virtual std::int64_t reach(std::int64_t end) = 0;
  /// Copies bytes that `reach` has made readable.
  virtual void read(void* to, std::int64_t bytes, std::int64_t offset) = 0;
  /// Likewise into a block's output, where the caller will not look at them. They may then never be on the host.
  virtual void pass_on(void* to, std::int64_t bytes, std::int64_t offset) { read(to, bytes, offset); }

  /// Returns `count` bytes from `offset`, or fewer if the input ends first.
  std::string bytes(std::int64_t offset, std::int64_t count) {
    std::string data(std::max<std::int64_t>(0, reach(offset + count) - offset), '\0');
    if (!data.empty()) read(data.data(), std::ssize(data), offset);
    return data;
  }

 private:
  std::string name_;
};

}  // namespace millrace
