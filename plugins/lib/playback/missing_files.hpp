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
  std::string name{};
};

/// The length of most of these files, or 0 if they have none in common, or if any is longer. Those of one rolled set
/// may differ by a frame, which is `frame_length`, since a roll_time need not be whole frames.
std::int64_t usual_length(std::vector<std::int64_t> lengths, std::int64_t frame_length);

/// For rolled files that state no time: one before the last that is shorter than most has been cut short.
void find_cut_files(std::vector<FileStart>& files, std::int64_t frames, const Host& host);

/// Changes the captures so that each hole is a jump, where they do not show it already by their times or indices.
/// Missing files are taken to be as long as the others, with a warning. If those differ, the jump's length is unknown.
void jump_over_missing_files(const std::vector<FileStart>& files, std::vector<RecordedCapture>& captures,
                             const Host& host);

}  // namespace millrace
