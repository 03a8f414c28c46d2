#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/catalogue.hpp"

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
  const Format* format = nullptr;
  std::int64_t files = 1;
  /// `frames` is what a pipe's header claims, if it does.
  Stream stream;
  Encoding encoding;
  std::vector<Capture> captures;  ///< In order, from frame 0.
  std::unique_ptr<Input> input;   ///< A FileInput or a PipeInput.
  std::unique_ptr<Layout> layout;
};

/// Throws if `params` contradict what a header says of the samples, and warns if they replace its rate or frequency.
Recording open_recording(const RecordingParams& params, Setup& setup);

}  // namespace millrace
