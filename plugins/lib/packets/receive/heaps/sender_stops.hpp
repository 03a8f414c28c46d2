// The stream control of one SPEAD sender.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "lib/packets/receive/heaps/heap.hpp"

namespace millrace {

/// Which of a sender's streams have stopped. A stop that names no stream is for all of them. Packets may come out of
/// order, so a stop takes effect only once none of those streams has had a packet for a while.
class SenderStops {
 public:
  static constexpr std::int64_t quiet_ns = 100'000'000;

  bool has_any() const { return !stops_.empty(); }

  /// `heap` is the one that says so.
  void stop(std::optional<std::uint64_t> stream, const Heap& heap) {
    if (stops_.size() >= max_stops) return;
    Stop& stop = stops_.try_emplace(stream, Stop{heap.number, heap.first_turn}).first->second;
    stop = {std::max(stop.number, heap.number), stop.turn, heap.last_ns};
  }
  bool has_stop(std::uint64_t stream) const {
    return any_for(stream, [](const Stop&) { return true; });
  }
  /// Whether a heap was sent after its stream had stopped. Counts alone do not tell, since a stop may have any.
  bool precede(const Heap& heap) const {
    return any_for(heap.stream_id,
                   [&](const Stop& stop) { return stop.number < heap.number && stop.turn < heap.first_turn; });
  }
  void resume(std::uint64_t stream) {
    stops_.erase(stream);
    stops_.erase(std::nullopt);
  }
  void resume_all() { stops_.clear(); }
  void note_packet(std::uint64_t stream, std::int64_t time_ns) {
    for (const Key& key : {Key(), Key(stream)}) {
      if (const auto stop = stops_.find(key); stop != stops_.end()) stop->second.last_ns = time_ns;
    }
  }

  /// With no `stream`, whether any has.
  bool has_ended(std::optional<std::uint64_t> stream, std::int64_t now_ns) const {
    const auto is_quiet = [&](const Stop& stop) { return stop.last_ns <= now_ns - quiet_ns; };
    if (stream) return any_for(*stream, is_quiet);
    return std::ranges::any_of(stops_, [&](const auto& each) { return is_quiet(each.second); });
  }

 private:
  static constexpr std::size_t max_stops = 4096;
  using Key = std::optional<std::uint64_t>;
  struct Stop {
    std::int64_t number;
    std::int64_t turn;
    std::int64_t last_ns = 0;
  };

  template <class Test>
  bool any_for(std::uint64_t stream, Test test) const {
    return std::ranges::any_of(std::initializer_list<Key>{Key(), Key(stream)}, [&](const Key& key) {
      const auto stop = stops_.find(key);
      return stop != stops_.end() && test(stop->second);
    });
  }

  std::map<Key, Stop> stops_;
};

}  // namespace millrace
