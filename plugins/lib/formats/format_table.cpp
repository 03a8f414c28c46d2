#include "lib/formats/format_table.hpp"

#include <array>
#include <utility>

#include "lib/formats/dada/dada_reader.hpp"
#include "lib/formats/guppi/guppi_reader.hpp"
#include "lib/formats/npy/npy_reader.hpp"
#include "lib/formats/sigmf/tar_index.hpp"
#include "lib/formats/sigproc/sigproc_reader.hpp"
#include "lib/formats/vdif/vdif_reader.hpp"
#include "lib/formats/wav/wav_reader.hpp"
#include "lib/io/file_names.hpp"

namespace millrace {
namespace {

FileHeader read_raw(ByteInput& /*input*/, const ReaderContext& context) {
  FileHeader header;
  header.stream = context.params.stream();
  header.encoding.stored = std::exchange(header.stream.dtype, {});
  header.next_extent = listed_extents({{}});
  return header;
}

bool never(std::string_view /*head*/) { return false; }
bool starts_as_npy(std::string_view head) { return head.starts_with(npy_magic); }

constexpr std::array<InputFormat, 8> formats{{{"raw", "raw samples", "/", never, read_raw, true},
                                              {"npy", ".npy", "npy", starts_as_npy, read_npy, false},
                                              {"wav", "WAV", "wav", starts_as_wav, read_wav, false, true},
                                              {"sigproc", "SIGPROC", "fil", starts_as_sigproc, read_sigproc, false},
                                              {"sigmf", "SigMF", "sigmf", starts_as_tar, nullptr, false},
                                              {"guppi", "GUPPI raw", "/", starts_as_guppi, read_guppi, true, true},
                                              {"dada", "PSRDADA", "dada", starts_as_dada, read_dada, false, true},
                                              {"vdif", "VDIF", "vdif", never, read_vdif, true}}};

struct Unreadable {
  std::string_view extensions;  ///< Each between spaces.
  std::string_view magic;
  const char* what;
};

constexpr const char* compressed = "compressed; unpack it first, or through a pipe";
constexpr const char* capture = "a packet capture, which udp_source replays with pcap";

constexpr std::array<Unreadable, 19> unreadable{
    {{" gz tgz bz2 7z ", "\x1f\x8b\x08\x08", compressed},
     {" xz ", {"\xfd\x37zXZ\0", 6}, compressed},
     {" zst ", "\x28\xb5\x2f\xfd", compressed},
     {" zip npz ", "PK\x03\x04", "a zip archive; unpack it first"},
     {" pcap ", "\xd4\xc3\xb2\xa1", capture},
     {" pcapng ", "\x0a\x0d\x0d\x0a", capture},
     {"", "\x4d\x3c\xb2\xa1", capture},
     {" h5 hdf5 ", "\x89HDF\r\n", "HDF5; save its array as .npy"},
     {" mat ", "MATLAB ", "a MATLAB file; save its array with fwrite or as .npy"},
     {" fits ", "SIMPLE  =", "FITS; save its array as .npy"},
     {" flac mp3 ", {"fLaC\0", 5}, "coded audio; convert it to WAV"},
     {" ogg opus ", {"OggS\0", 5}, "coded audio; convert it to WAV"},
     {" w64 ", "riff\x2e\x91", "Wave64; convert it to WAV"},
     {" aif aiff ", "FORM", "AIFF; convert it to WAV"},
     {" au ", ".snd", "Sun audio; convert it to WAV"},
     {" caf ", "caff", "Core Audio; convert it to WAV"},
     {" png ", "\x89PNG\r\n", "a picture"},
     {" csv tsv jsonl ", "", "text; save it as .npy"},
     {" sigmf-collection ", "", "a SigMF collection; name one of its recordings"}}};

[[noreturn]] void refuse(const std::string& file, const Unreadable& kind) {
  fail(file, " is ", kind.what, " (format: raw would take its bytes as they are)");
}

}  // namespace

const InputFormat& format_named(std::string_view name) { return *std::ranges::find(formats, name, &InputFormat::name); }

const InputFormat* format_by_content(std::string_view head, const std::string& file) {
  for (const InputFormat& format : formats) {
    if (format.starts(head)) return &format;
  }
  for (const Unreadable& kind : unreadable) {
    if (!kind.magic.empty() && head.starts_with(kind.magic)) refuse(file, kind);
  }
  return nullptr;
}

const InputFormat* format_by_name(const std::string& path) {
  const std::string extension = extension_of(path);
  for (const Unreadable& kind : unreadable) {
    if (kind.extensions.find(" " + extension + " ") != std::string_view::npos) refuse("'" + path + "'", kind);
  }
  const auto* const found = std::ranges::find(formats, extension, &InputFormat::extension);
  return found != formats.end() ? found : nullptr;
}

}  // namespace millrace
