#include "lib/formats/format_module.hpp"

#include "lib/io/optional_library.hpp"

namespace millrace {
namespace {

constexpr OptionalLibrary libhdf5{"formats/hdf5.so", "libhdf5", "libhdf5-dev"};
constexpr OptionalLibrary libsndfile{"formats/flac.so", "libsndfile", "libsndfile1-dev"};
constexpr OptionalLibrary libcfitsio{"formats/psrfits.so", "libcfitsio", "libcfitsio-dev"};

constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1a\n";
constexpr std::size_t smallest_user_block = 512;

const FormatModule& load_format_module(const OptionalLibrary& needed) {
  return *static_cast<const FormatModule*>(load_module(needed, "millrace_format"));
}

const FormatModule& load_hdf5_to_write(const char* title) {
  try {
    return load_format_module(libhdf5);
  } catch (const std::runtime_error& reason) {
    throw ParamError("path", "cannot write ", title, ": ", reason.what());
  }
}

}  // namespace

FileHeader open_with_hdf5_module(OpenedInput& file, const ReaderContext& context) {
  return load_format_module(libhdf5).open(file, context);
}

std::unique_ptr<FormatWriter> writer_of_hdf5_module(Setup& setup, const WriterParams& params) {
  return load_hdf5_to_write("HDF5").make_writer(setup, params);
}

std::unique_ptr<FormatWriter> uvh5_writer_of_hdf5_module(Setup& setup) {
  return load_hdf5_to_write("UVH5").make_uvh5_writer(setup);
}

FileHeader open_with_flac_module(OpenedInput& file, const ReaderContext& context) {
  return load_format_module(libsndfile).open(file, context);
}

FileHeader open_with_psrfits_module(OpenedInput& file, const ReaderContext& context) {
  return load_format_module(libcfitsio).open(file, context);
}

bool starts_as_psrfits(std::string_view head) {
  constexpr std::size_t card_bytes = 80;
  for (std::size_t at = 0; head.starts_with("SIMPLE  =") && at < head.size(); at += card_bytes) {
    const std::string_view card = head.substr(at, card_bytes);
    if (card.starts_with("FITSTYPE= 'PSRFITS") || card.starts_with("OBS_MODE= 'SEARCH")) return true;
  }
  return false;
}

bool starts_as_hdf5(std::string_view head) {
  // MATLAB's files are HDF5 behind a user block, but with their axes reversed.
  if (head.starts_with("MATLAB ")) return false;
  for (std::size_t at = 0; at < head.size(); at = std::max(2 * at, smallest_user_block)) {
    if (head.substr(at).starts_with(hdf5_signature)) return true;
  }
  return false;
}

bool has_hdf5_signature(ByteInput& file) {
  for (std::int64_t at = 0; at < file.size(); at = std::max<std::int64_t>(2 * at, smallest_user_block)) {
    if (file.bytes(at, hdf5_signature.size()) == hdf5_signature) return true;
  }
  return false;
}

std::int64_t id3_tag_bytes(std::string_view head) {
  constexpr std::int64_t header = 10;
  if (std::ssize(head) < header || !head.starts_with("ID3") || head[3] < 2 || head[3] > 4 || head[4] != 0) return 0;
  std::int64_t bytes = 0;
  for (const char digit : head.substr(6, 4)) {
    if ((digit & 0x80) != 0) return 0;
    bytes = bytes * 128 + digit;
  }
  const bool has_footer = (head[5] & 0x10) != 0;
  return bytes + (has_footer ? 2 : 1) * header;
}

bool starts_as_flac(std::string_view head) {
  constexpr std::size_t known_bytes = 8;
  const auto tag = static_cast<std::size_t>(id3_tag_bytes(head));
  // What follows a longer tag is for the reader to look at.
  if (tag > 0 && tag + known_bytes > head.size()) return true;
  // The first block is STREAMINFO, of 34 bytes. It may be flagged as the last.
  const std::string_view start = head.substr(tag, known_bytes);
  return start == std::string_view("fLaC\0\0\0\x22", known_bytes) ||
         start == std::string_view("fLaC\x80\0\0\x22", known_bytes);
}

}  // namespace millrace
