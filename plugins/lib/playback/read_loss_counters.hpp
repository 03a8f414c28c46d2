// file_source's counters of what a recording lacks or has left over.
#pragma once

#include "lib/playback/recording.hpp"

namespace millrace {

struct ReadLossCounters {
  ReadLossCounters(Start& start, const Recording& recording);
  void add(const ReadLosses& losses) const;

  Counter missing;
  Counter leftover;
};

}  // namespace millrace
