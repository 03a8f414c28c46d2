#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <ctime>
#include <millrace/pipeline/yaml.hpp>
#include <string>

namespace millrace {

/// When a change is to hold: a frame of the stage's input, a time since the stream's start, a time of the system's
/// clock, or any of those as text.
class At {
 public:
  At(std::integral auto frame) : text_(std::to_string(frame)) {}
  template <class Count, class Period>
  At(std::chrono::duration<Count, Period> since_start)
      : text_(Yaml(std::chrono::duration<double>(since_start).count()).str() + "s") {}
  template <class Duration>
  At(std::chrono::sys_time<Duration> time) {
    const auto whole = std::chrono::floor<std::chrono::seconds>(time);
    const std::time_t seconds = whole.time_since_epoch().count();
    std::tm fields{};
    std::array<char, 40> date{};
    std::strftime(date.data(), date.size(), "%FT%T.", gmtime_r(&seconds, &fields));
    const auto fraction = std::chrono::floor<std::chrono::nanoseconds>(time - whole);
    text_ = date.data() + std::to_string(1'000'000'000 + fraction.count()).substr(1) + "Z";
  }
  At(std::string written) : text_(std::move(written)) {}
  At(const char* written) : text_(written) {}

  const std::string& str() const { return text_; }

 private:
  std::string text_;
};

}  // namespace millrace
