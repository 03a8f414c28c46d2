// Finds out which sizes of heap make a stream, and by how much their time or count rises.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "lib/packets/protocols/spead_header.hpp"

namespace millrace {

/// One heap alone proves nothing: it may be a stray, or a stream's short last. A size of heap is taken once heaps of
/// one host and stream have it, and follow each other by the step. If that is not given, it is learnt from them.
class HeapSteps {
 public:
  /// A heap whose size has not been taken.
  struct Sighting {
    std::int64_t bytes;
    std::size_t host;
    std::uint32_t stream;
    std::uint64_t value;  ///< Its time, or else its count.
    int bits;
    std::int64_t placed = 0;  ///< How many heaps had been placed before it.
  };

  /// A sighting is forgotten once `memory` later heaps have been placed.
  HeapSteps(const SpeadFormat& format, std::int64_t cell_bits, std::int64_t memory)
      : format_(format), cell_bits_(cell_bits), memory_(memory) {}

  bool has_any() const { return !sizes_.empty(); }
  /// 0 if that size has not been taken.
  std::int64_t step_of(std::int64_t bytes) const {
    const auto size = sizes_.find(bytes);
    return size != sizes_.end() ? size->second.step : 0;
  }
  /// True if its size is now taken. Throws if the first heaps show that the step is wrong, or that there is none.
  /// Unless `is_dense`, heaps between those that it has seen may be still to come.
  bool add(Sighting sighting, bool is_dense);
  /// No more heaps will come. If no size has been taken, takes the commonest.
  void take_commonest();
  /// Whether a heap whose size was taken later lies far from those that showed it.
  bool is_stray(const Sighting& sighting) const;
  void note_placed(std::int64_t heaps) { placed_ += heaps; }

 private:
  struct Size {
    std::int64_t step;
    Sighting shown_by;
  };

  std::vector<std::int64_t> rises_round(const Sighting& sighting, bool of_any_size) const;
  std::int64_t usual_step(std::int64_t bytes) const;
  std::int64_t choose_step(const std::vector<std::int64_t>& rises, std::int64_t bytes, bool is_dense) const;
  [[noreturn]] void refuse(const std::vector<std::int64_t>& rises) const;

  SpeadFormat format_;
  std::int64_t cell_bits_;
  std::int64_t memory_;
  std::int64_t placed_ = 0;
  std::map<std::int64_t, Size> sizes_;
  std::deque<Sighting> sightings_;
};

}  // namespace millrace
