// Makes a jump in time where files are missing from the middle of a recording, or have been cut short.
#pragma once

#include <millrace/stage/setup.hpp>
#include <vector>

#include "lib/formats/recorded_marks.hpp"

namespace millrace {

/// Where one of a recording's files begins.
struct FileStart {
  std::int64_t frame = 0;
  std::int64_t missing_before = 0;  ///< Files that are missing between it and the one before.
  std::int64_t frames_cut = 0;      ///< From its own end.
};

/// Changes the captures so that each hole is a jump, where they do not show it already by their times or indices.
/// Missing files are taken to be as long as the others, with a warning. If those differ, the jump's length is unknown.
void jump_over_missing_files(const std::vector<FileStart>& files, std::vector<RecordedCapture>& captures,
                             const Host& host);

}  // namespace millrace
