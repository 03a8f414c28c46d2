#include "lib/playback/read_loss_counters.hpp"

#include "lib/io/counters.hpp"

namespace millrace {

ReadLossCounters::ReadLossCounters(Start& start, const Recording& recording)
    : missing(start.counter("frames_missing",
                            "the input is cut short of the frames that its header claims or 'frames' asks for")),
      leftover(leftover_bytes_counter(start)) {
  if (recording.files_missing == 0) return;
  const Counter files = start.counter("files_missing", "files are missing from between those of a rolled set");
  if (start.part() + 1 == start.parts()) files.add(recording.files_missing);
}

void ReadLossCounters::add(const ReadLosses& losses) const {
  missing.add(losses.frames_missing);
  leftover.add(losses.leftover_bytes);
}

}  // namespace millrace
