#include "formats/recording.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "formats/npy.hpp"
#include "formats/sigmf.hpp"

namespace millrace {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Recording open_data(const std::string& path, Setup& setup) {
  setup.reads_file(path == "-" ? "/dev/stdin" : path);
  // Without O_NONBLOCK, opening a FIFO would wait for its writer.
  Recording recording{File(path, O_RDONLY | O_NONBLOCK), {}};
  if (S_ISDIR(recording.file.status().st_mode)) fail("'", path, "' is a folder");
  return recording;
}

/// Sets the samples to be all from the file's position on.
void take_rest(Recording& recording) {
  const std::int64_t position = recording.file.position();
  if (position < 0) return;
  recording.offset = position;
  recording.bytes = std::max<std::int64_t>(0, recording.file.size() - position);
}

bool holds_npy(const Recording& recording, const std::string& path, const SourceParams& params) {
  const File& file = recording.file;
  // A pipe cannot be looked into without waiting for it, so that is done only if it must tell the dtype.
  if (file.position() < 0)
    return extension_of(path) == "npy" || (path == "-" && !params.dtype && isatty(file.descriptor()) == 0);
  std::array<char, 512> head{};
  const std::string_view start(head.data(), file.read_at(head.data(), head.size(), file.position()));
  refuse_other_formats(file, start, extension_of(path));
  return start.starts_with(npy_magic) || extension_of(path) == "npy";
}

void read_raw(Recording& recording, const std::string& path, const SourceParams& params, const Host& host) {
  recording.stream = params.stream();
  if (params.dtype) return;
  recording.stream.dtype = dtype_from_name(path, host);
  if (recording.stream.dtype.code == 0) {
    fail(recording.file.name(), " has no header, so its type must be given, such as dtype: cf32, ci16 or cu8");
  }
}

void read_npy(Recording& recording, const SourceParams& params, const Host& host) {
  NpyHeader header = read_npy_header(recording.file, host);
  if (header.fortran_order) {
    fail(recording.file.name(),
         " is in Fortran order, which cannot be streamed yet; save numpy.ascontiguousarray of it");
  }
  // This is how complex integers are stored.
  const bool paired = header.shape.size() > 1 && header.shape.back() == 2 && !header.dtype.is_complex();
  if (paired && params.dtype && params.dtype->little_endian() == header.dtype.complex().little_endian()) {
    header.dtype = header.dtype.complex();
    header.shape.pop_back();
  }
  recording.stream.dtype = header.dtype;
  recording.stream.frames = header.shape.empty() ? 1 : header.shape[0];
  if (!header.shape.empty()) recording.stream.reshape({header.shape.begin() + 1, header.shape.end()});
}

Recording open_sigmf(const std::string& path, Setup& setup) {
  const SigmfPaths paths(path);
  setup.reads_file(paths.meta);
  const SigmfMeta meta = read_sigmf_meta(paths, setup);
  Recording recording = open_data(meta.data_path, setup);
  recording.stream = meta.stream;
  take_rest(recording);
  recording.offset += meta.header_bytes;
  if (recording.bytes >= 0)
    recording.bytes = std::max<std::int64_t>(0, recording.bytes - meta.header_bytes - meta.trailing_bytes);
  return recording;
}

void reconcile(Stream& stream, const SourceParams& params, const Host& host) {
  if (params.dtype && *params.dtype != stream.dtype && *params.dtype != stream.dtype.little_endian()) {
    throw ParamError("dtype", "dtype is ", *params.dtype, " but the file's header says ", stream.dtype,
                     "; leave it out, or set format: raw");
  }
  if (const auto shape = params.given_shape(); shape && *shape != stream.shape()) {
    if (*shape != Shape{1} || stream.rank() != 0) {
      throw ParamError(params.channels ? "channels" : "shape", "the shape is given as ", to_string(*shape),
                       " but the file's header says ", to_string(stream.shape()), "; leave it out, or set format: raw");
    }
    stream.reshape(*shape);
  }
  const auto replace = [&](const char* name, const std::optional<double>& given, double& stated) {
    if (given && stated != 0 && *given != stated)
      host.warn(text(name, " ", *given, " is used in place of the file's own ", stated));
    stated = given.value_or(stated);
  };
  replace("sample_rate", params.sample_rate, stream.frame_rate);
  replace("center_frequency", params.center_frequency, stream.center_frequency);
}

}  // namespace

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension().string().erase(0, 1);
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

Dtype dtype_from_name(const std::string& path, const Host& host) {
  const std::string extension = extension_of(path);
  return host.parse_dtype(extension == "cfile" ? "cf32" : extension);
}

void refuse_other_formats(const File& file, std::string_view head, const std::string& extension) {
  const auto has = [&](std::size_t at, std::string_view mark) {
    return head.size() >= at && head.substr(at).starts_with(mark);
  };
  const char* name = nullptr;
  if ((has(0, "RIF") || has(0, "RF64")) && has(8, "WAVE")) name = "WAV";
  if (has(4, "HEADER_START")) name = "SIGPROC";
  if (has(257, "ustar")) name = "tar";
  if (has(8, "= ") && has(88, "= ") && has(168, "= ")) name = "GUPPI or FITS";
  for (const char* other : {"dada", "vdif", "pcap", "pcapng", "gz", "xz", "zst", "zip", "npz", "h5", "mat"}) {
    if (extension == other) name = other;
  }
  if (name != nullptr)
    fail(file.name(), " is a ", name,
         " file, which cannot be read; format: raw with an offset takes its bytes as they are");
}

Recording open_recording(const std::string& path, const std::optional<std::string>& format, const SourceParams& params,
                         Setup& setup) {
  Recording recording;
  if (format ? format == "sigmf" : has_sigmf_name(path) || (!exists(path) && exists(SigmfPaths(path).meta))) {
    recording = open_sigmf(path, setup);
  } else {
    recording = open_data(path, setup);
    if (format ? format == "npy" : holds_npy(recording, path, params)) {
      read_npy(recording, params, setup);
    } else {
      read_raw(recording, path, params, setup);
    }
    take_rest(recording);
  }
  reconcile(recording.stream, params, setup);
  return recording;
}

}  // namespace millrace
