#include "lib/playback/missing_files.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "lib/formats/frame_layout.hpp"

namespace millrace {
namespace {

/// The mean frames of all files but the last, or 0 unless they are alike. A roll_time need not be whole frames, so they
/// may differ by one.
double usual_file_frames(const std::vector<FileStart>& files) {
  if (files.size() < 2) return 0;
  auto frames = static_cast<double>(files.back().frame);
  for (const FileStart& file : std::span(files).first(files.size() - 1)) frames += static_cast<double>(file.frames_cut);
  const double mean = frames / static_cast<double>(files.size() - 1);
  const auto is_unusual = [&](const FileStart& file, const FileStart& next) {
    return std::abs(static_cast<double>(next.frame - file.frame + file.frames_cut) - mean) >= 1;
  };
  return std::ranges::adjacent_find(files, is_unusual) == files.end() ? mean : 0;
}

}  // namespace

void jump_over_missing_files(const std::vector<FileStart>& files, std::vector<RecordedCapture>& captures,
                             const Host& host) {
  const double file_frames = usual_file_frames(files);
  bool has_unstated_hole = false;
  std::int64_t files_lost = 0;
  std::int64_t frames_lost = 0;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const FileStart& file = files[i];
    files_lost += file.missing_before;
    frames_lost = std::min(frames_lost + files[i - 1].frames_cut, unlimited);
    // A file with no frames is part of the hole.
    if (i + 1 < files.size() && files[i + 1].frame == file.frame) continue;
    const std::int64_t missing = std::exchange(files_lost, 0);
    const std::int64_t cut = std::exchange(frames_lost, 0);
    if (missing == 0 && cut == 0) continue;
    const auto after = std::ranges::lower_bound(captures, file.frame, {}, &RecordedCapture::frame);
    if (after == captures.begin() || after == captures.end()) continue;
    RecordedCapture& before = *std::prev(after);
    if (after->time_ns && captures[0].time_ns) continue;
    // A jump is measured from an earlier index, and SigMF leaves out one that equals its frame's number.
    if (!before.index) before.index = before.frame;
    if (after->index) continue;
    has_unstated_hole |= missing > 0;
    const double lost = file_frames * static_cast<double>(missing) + static_cast<double>(cut);
    after->index = moved_to(before, after->frame).index;
    after->loses_time = (missing > 0 && file_frames == 0) || lost > 0x1p62 || !after->index ||
                        __builtin_add_overflow(*after->index, std::llround(lost), &*after->index);
  }
  if (!has_unstated_hole) return;
  host.warn(
      file_frames > 0
          ? text("the files do not state their times, so each missing one is taken to have had ",
                 std::llround(file_frames), " frames, like the others")
          : "the files do not state their times, and differ in length, so the time after a missing one is not known");
}

}  // namespace millrace
