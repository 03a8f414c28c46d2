// Formats that need a library which a machine may lack. Each is a shared library in plugins/formats, loaded when a
// file of that format is met, so that the file plugin itself loads everywhere.
#pragma once

#include <memory>
#include <string_view>

#include "lib/formats/file_header.hpp"
#include "lib/formats/format_writer.hpp"
#include "lib/io/opened_input.hpp"

namespace millrace {

/// What a module exports, as `millrace_format`. It is built and installed with the file plugin, so unlike a plugin it
/// may pass C++ types.
struct FormatModule {
  FileHeader (*open)(OpenedInput& file, const ReaderContext& context) = nullptr;
  std::unique_ptr<FormatWriter> (*make_writer)(Setup& setup, const WriterParams& params) = nullptr;
  std::unique_ptr<FormatWriter> (*make_uvh5_writer)(Setup& setup) = nullptr;
};

/// These load the module, or fail with the name of the package to install.
FileHeader open_with_hdf5_module(OpenedInput& file, const ReaderContext& context);
std::unique_ptr<FormatWriter> writer_of_hdf5_module(Setup& setup, const WriterParams& params);
std::unique_ptr<FormatWriter> uvh5_writer_of_hdf5_module(Setup& setup);
FileHeader open_with_flac_module(OpenedInput& file, const ReaderContext& context);
FileHeader open_with_psrfits_module(OpenedInput& file, const ReaderContext& context);

/// These need no module.
bool starts_as_hdf5(std::string_view head);
bool starts_as_flac(std::string_view head);
bool starts_as_psrfits(std::string_view head);
/// Whether a file, which is no pipe, has HDF5's signature at its start or behind a user block of any size.
bool has_hdf5_signature(ByteInput& file);

/// The bytes of the ID3 tag that `head` starts with, or 0.
std::int64_t id3_tag_bytes(std::string_view head);

}  // namespace millrace

extern "C" [[gnu::visibility("default")]] const millrace::FormatModule millrace_format;
