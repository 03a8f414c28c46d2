#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/formats/format_table.hpp"
#include "lib/playback/capture_timeline.hpp"

namespace millrace {

/// What a user says of a recording.
struct RecordingParams : SourceParams {
  std::vector<std::string> paths;  ///< Or patterns.
  std::optional<std::string> format;
  std::int64_t offset = 0;
  bool iq = false;
};

/// The samples of one or more files, or of a pipe, whatever their format.
struct Recording {
  const InputFormat* format = nullptr;
  std::int64_t files = 1;
  /// `frames` is what a pipe's header claims, if it does. The time and frequency are in `timeline`.
  Stream stream;
  Encoding encoding;
  CaptureTimeline timeline;
  std::optional<double> given_frequency;  ///< By the user.
  /// Null unless a pipe may have more headers, whose captures gather here until `catch_up`.
  FoundCaptures later_captures;
  std::vector<RecordedAnnotation> annotations;  ///< In order.
  std::vector<RecordedGap> gaps;                ///< That it states, in order.
  std::unique_ptr<ByteInput> input;             ///< A FileInput or a PipeInput.
  std::unique_ptr<FrameLayout> layout;

  void take_later_captures();
};

/// Throws if `params` contradict what a header says of the samples, and warns if they replace its rate or frequency.
Recording open_recording(const RecordingParams& params, Setup& setup);

}  // namespace millrace
