// What a run's report and the probe both advise when writing is too slow.
#pragma once

namespace millrace {

/// For when the disk is the limit. It follows other words of a sentence.
constexpr const char* folders_on_disks_advice = "set `folders` to a folder on each of several disks";
/// For when one file is the limit. It begins a sentence.
constexpr const char* folders_for_files_advice = "Set `folders` to write several files at once";

}  // namespace millrace
