// Describes a recording's files by their names, where they have no header or it leaves something out.
#pragma once

#include "lib/formats/names/named_facts.hpp"
#include "lib/playback/recording.hpp"
#include "lib/playback/recording_file.hpp"

namespace millrace {

/// Collects what the names of raw files say, while the files are joined into one input.
class RawFiles {
 public:
  RawFiles(const RecordingParams& params, Setup& setup) : params_(params), setup_(setup) {}

  /// Adds a file that starts `offset` bytes into the joined input. Throws if it does not fit those before it.
  void add(const RecordingFile& file, std::int64_t offset);
  /// The header of the joined input. `is_rolled` says that the files are those of one rolled set.
  FileHeader header(ByteInput& input, bool is_rolled) const;

 private:
  struct NamedFile {
    std::int64_t offset;
    RecordedCapture capture;
    bool starts_with_sample;  ///< Its name is a receiver's, so it is no arbitrary piece of a longer file.
  };

  Dtype choose_dtype(const RecordingFile& file, Dtype named) const;
  bool has_files_of_whole_frames(std::int64_t bytes, std::int64_t frame_bits) const;

  const RecordingParams& params_;
  Setup& setup_;
  std::string first_;
  Dtype dtype_;
  double rate_ = 0;
  std::vector<NamedFile> files_;
};

/// Gives a WAV file of two channels the frequency and the time in its name, if its header has none.
void complete_from_wav_name(const std::string& path, FileHeader& header);

}  // namespace millrace
