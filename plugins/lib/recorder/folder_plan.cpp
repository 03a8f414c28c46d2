#include "lib/recorder/folder_plan.hpp"

#include <unistd.h>

#include <system_error>

#include "lib/io/file_names.hpp"

namespace millrace {
namespace {

/// The largest batch that the planner grants. A file for each folder that fits in it is written with no copy.
constexpr std::int64_t round_bytes = 256 << 20;
/// For larger files. It is enough for all threads to share the copying.
constexpr std::int64_t copied_batch_bytes = 32 << 20;

/// About how many bytes of frames a file has.
std::int64_t rolled_bytes(const RecorderSettings& settings, std::int64_t header_bytes) {
  const Stream& stream = settings.stream;
  const double frames = settings.roll_s ? *settings.roll_s * stream.frame_rate : 0x1p50;
  const auto by_time = static_cast<std::int64_t>(std::min(frames * static_cast<double>(stream.frame_bytes()), 0x1p50));
  return std::min(settings.roll_bytes.value_or(INT64_MAX) - header_bytes, by_time);
}

}  // namespace

void plan_folders(const std::vector<std::string>& paths, std::int64_t header_bytes, RecorderSettings& settings,
                  Setup& setup) {
  for (const std::string& path : paths) {
    const std::string folder = split_path(path).first;
    if (access(folder.c_str(), W_OK) == 0) continue;
    const std::string reason = std::generic_category().message(errno);
    throw ParamError("folders", "cannot write in '", folder, "': ", reason);
  }
  const std::int64_t folders = std::ssize(paths);
  const std::int64_t frame_bytes = settings.stream.frame_bytes();
  if (!settings.roll_bytes && !settings.roll_s)
    settings.roll_bytes = header_bytes + std::max(round_bytes / (writers_per_folder * folders),
                                                  settings.writer->stored_bytes(settings.stream));
  if (folders == 1) return;
  const std::int64_t file_frames = std::max<std::int64_t>(rolled_bytes(settings, header_bytes) / frame_bytes, 1);
  const std::int64_t file_bytes = file_frames * frame_bytes;
  const std::int64_t max_backlog_bytes = std::min(std::int64_t{2} << 30, settings.host_bytes / 8);
  if (file_bytes > 2 * max_backlog_bytes) {
    return setup.info(text("files of ", file_bytes >> 20, " MiB are too large to be in memory together, so they are ",
                           "written one at a time; for more speed, roll them at 256 MiB or less"));
  }
  // When all folders are at work, their files are on average half written.
  settings.backlog_bytes = std::min(folders * file_bytes / 2, max_backlog_bytes);
  setup.allocates_on_host(settings.backlog_bytes);
  if (settings.writer->writes_lines()) return;
  const std::int64_t rounds = std::min<std::int64_t>(round_bytes / (folders * file_bytes), writers_per_folder);
  setup.batch(rounds > 0 ? rounds * folders * file_frames : copied_batch_bytes / frame_bytes + 1);
}

}  // namespace millrace
