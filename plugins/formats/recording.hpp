#pragma once

#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>

#include "io/file.hpp"
#include "io/source_params.hpp"

namespace millrace {

/// An open file of samples, whatever its format.
struct Recording {
  File file;
  /// Its dtype may be big-endian. `frames` is what the header claims, if it does.
  Stream stream;
  /// Where the samples lie. For a pipe, `bytes` is -1 and `offset` counts from what has been read.
  std::int64_t offset = 0;
  std::int64_t bytes = -1;
};

/// Finds the format, if not given, from the content and then the name. Throws if `params` contradict
/// what the header says of the samples, and warns if they replace its rate or frequency.
Recording open_recording(const std::string& path, const std::optional<std::string>& format, const SourceParams& params,
                         Setup& setup);

/// The file name's ending in lower case, without the dot.
std::string extension_of(const std::string& path);
/// What a name such as x.cu8 says of a raw file; code 0 if nothing.
Dtype dtype_from_name(const std::string& path, const Host& host);
/// Throws if a file's first bytes or its name show a format that would give wrong numbers if read as raw.
void refuse_other_formats(const File& file, std::string_view head, const std::string& extension);

}  // namespace millrace
