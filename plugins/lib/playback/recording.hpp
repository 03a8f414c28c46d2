// Opens file_source's paths as one recording, and applies the user's settings to what its files say.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/formats/format_table.hpp"
#include "lib/formats/iq_order.hpp"
#include "lib/playback/capture_timeline.hpp"

namespace millrace {

/// The parameters of file_source that say what its recording is.
struct RecordingParams : ReaderParams {
  std::vector<std::string> paths;  ///< Each may be a pattern.
  std::vector<std::string> folders;
  std::optional<std::string> format;
  std::int64_t offset = 0;
  std::int64_t start = 0;
  bool iq = false;
  IqOrderParam iq_order;
};

/// The samples of one or more files, or of a pipe, whatever their format.
struct Recording {
  const FileFormat* format = nullptr;
  std::int64_t files = 1;
  std::int64_t files_missing = 0;  ///< From between those of a rolled set.
  /// `frames` is what a pipe's header claims, if it does. The time and frequency are in `timeline`.
  Stream stream;
  Encoding encoding;
  CaptureTimeline timeline;
  std::optional<double> given_frequency;  ///< The center_frequency parameter.
  /// Null unless a pipe may have more headers. Their captures collect here until `take_later_captures`.
  FoundCaptures later_captures;
  std::vector<RecordedAnnotation> annotations;  ///< In order of their frames.
  std::vector<RecordedGap> gaps;                ///< The gaps that its metadata states, in order of their frames.
  std::unique_ptr<ByteInput> input;             ///< A FileInput or a PipeInput.
  std::unique_ptr<FrameLayout> layout;

  void take_later_captures();
};

/// Throws if `params` contradict what a header says of the samples, and warns if they replace its rate or frequency.
Recording open_recording(const RecordingParams& params, Setup& setup);

}  // namespace millrace
