// Recognises the next SPEAD header without parsing it.
#pragma once

#include <array>
#include <initializer_list>
#include <utility>

#include "lib/packets/protocols/spead_header.hpp"

namespace millrace {

/// A run of headers that are all the same, but for immediate items that rise evenly from one to the next.
class HeaderRun {
 public:
  struct Rise {
    std::uint32_t item;
    std::uint64_t by;
  };

  /// Expects up to `most` headers after the one that begins `datagram`.
  void begin(const SpeadHeader& header, std::string_view datagram, std::initializer_list<Rise> rises,
             std::int64_t most) {
    count_ = header.bytes / spead::word_bytes;
    left_ = count_ <= max_words ? most : 0;
    for (std::int64_t i = 0; left_ > 0 && i < count_; ++i) {
      const std::uint64_t word = spead::word_at(datagram, i * spead::word_bytes);
      const spead::Pointer pointer(word, header.address_bits);
      rises_[i] = 0;
      for (const Rise& rise : rises)
        rises_[i] += i > 0 && pointer.is_immediate && pointer.id == rise.item ? rise.by : 0;
      words_[i] = word + rises_[i];
    }
  }

  /// Whether the next header begins `datagram`, which is as long as the first.
  bool takes(std::string_view datagram) {
    if (left_ <= 0) return false;
    std::uint64_t differences = 0;
    for (std::int64_t i = 0; i < count_; ++i) {
      differences |= spead::word_at(datagram, i * spead::word_bytes) ^ words_[i];
      words_[i] += rises_[i];
    }
    left_ = differences == 0 ? left_ - 1 : 0;
    taken_ += differences == 0 ? 1 : 0;
    return differences == 0;
  }

  /// Returns how many it has taken.
  std::int64_t end() {
    left_ = 0;
    return std::exchange(taken_, 0);
  }

 private:
  static constexpr std::int64_t max_words = 32;

  std::array<std::uint64_t, max_words> words_{}, rises_{};
  std::int64_t count_ = 0;
  std::int64_t left_ = 0;
  std::int64_t taken_ = 0;
};

}  // namespace millrace
