// The formats that can be read, and how each is recognised.
#pragma once

#include <string>
#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

/// One row of the table of formats.
struct InputFormat {
  std::string_view name;
  std::string_view title;
  std::string_view extension;
  bool (*starts)(std::string_view head);
  /// Reads the header. It is null for SigMF, whose header is another file.
  FileHeader (*read)(ByteInput& input, const ReaderContext& context);
  /// Several files are read as if they were joined by cat.
  bool concatenates;
  /// A header among the samples may state a new time or frequency.
  bool has_later_headers = false;
};

constexpr const char* format_names = "raw|npy|sigmf|wav|dada|guppi|vdif|sigproc";
/// The number of bytes at a file's start that are enough to recognise it.
constexpr std::int64_t head_bytes = 4096;

const InputFormat& format_named(std::string_view name);

/// These two return null if they recognise nothing. They throw for a known format that cannot be read, since reading it
/// as raw would give wrong numbers.
const InputFormat* format_by_content(std::string_view head, const std::string& file);
const InputFormat* format_by_name(const std::string& path);

}  // namespace millrace
