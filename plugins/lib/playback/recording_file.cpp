#include "lib/playback/recording_file.hpp"

#include <unistd.h>

#include <filesystem>

#include "lib/formats/format_module.hpp"
#include "lib/formats/mark5b/mark5b_reader.hpp"
#include "lib/formats/names/named_facts.hpp"
#include "lib/formats/sigmf/sigmf_files.hpp"
#include "lib/formats/sigmf/sigmf_paths.hpp"
#include "lib/formats/vdif/vdif_reader.hpp"
#include "lib/playback/rolled_set.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

[[noreturn]] void refuse_folder(const std::string& path) {
  const std::string output = output_spread_from(path);
  if (output.empty()) fail("'", path, "' is a folder; name its files, as in '", (fs::path(path) / "*").string(), "'");
  fail("'", path, "' is a folder, with only a part of a recording that is spread over several; name '", output,
       "', and set folders to all of them");
}

RecordingFile open_bytes(const std::string& path, std::int64_t pipe_skip, Setup& setup) {
  setup.reads_file(path == "-" ? "/dev/stdin" : path);
  if (std::error_code ignored; path != "-" && fs::is_directory(path, ignored)) refuse_folder(path);
  return {path, pipe_skip};
}

RecordingFile open_sigmf_pair(const std::string& path, Setup& setup) {
  const SigmfPaths paths(path);
  if (!exists(paths.meta) && exists(paths.data))
    fail("'", paths.meta, "' is missing; format: raw with a dtype reads the samples without it");
  const RecordingFile description = open_bytes(paths.meta, 0, setup);
  return reading_as(format_named("sigmf"), description.input->name(), [&] {
    SigmfMeta meta = read_sigmf_meta(*description.input, 0, description.input->reach(unlimited), setup);
    const std::string data =
        meta.dataset.empty() ? paths.data : (fs::path(paths.meta).parent_path() / meta.dataset).string();
    if (const double rate = meta.header.stream.frame_rate; !exists(data)) {
      fail("it describes ", meta.header.encoding.stored, " samples", rate > 0 ? text(" at ", rate, " Hz") : "",
           ", but its data file, '", data, "', is missing");
    }
    RecordingFile file = open_bytes(data, 0, setup);
    file.header = attach_sigmf_meta(file, std::move(meta), setup);
    return file;
  });
}

/// The readable format that a file's name stands for, given that no header was seen in it. A name alone is no reason to
/// refuse samples whose type the user has given, where a header would have shown.
const FileFormat* trust_name(const RecordingFile& file, bool has_dtype, const Host& host) {
  const FileFormat* const named = format_by_name(file.path);
  if (named == nullptr || named->is_readable()) return named;
  if (!has_dtype || named->is_sure_by_name) refuse_format(*named, text("by its name, ", file.input->name(), " is "));
  host.warn(text(file.input->name(), " is read as raw samples, though by its name it is ", named->title));
  return nullptr;
}

const FileFormat& recognise(const RecordingFile& file, bool has_dtype, const Host& host) {
  ByteInput& input = *file.input;
  const bool is_terminal = file.path == "-" && isatty(STDIN_FILENO) != 0;
  const bool looks = !input.is_pipe() || (!has_dtype && !is_terminal);
  const FileFormat* found = looks ? format_by_content(input.bytes(0, head_bytes), input.name()) : nullptr;
  if (found == nullptr && !input.is_pipe() && has_hdf5_signature(input)) found = &format_named("hdf5");
  if (found == nullptr) found = trust_name(file, has_dtype, host);
  if (found == nullptr && looks && (has_dtype ? is_surely_vdif(input) : seems_vdif(input)))
    found = &format_named("vdif");
  if (found == nullptr && !input.is_pipe() && seems_mark5b(input)) found = &format_named("mark5b");
  return found != nullptr ? *found : format_named("raw");
}

/// Opens the header in place of a file of samples that has one beside it. The format's `open` goes on to the samples.
void turn_to_header_beside(RecordingFile& file, const std::optional<std::string>& wanted, Setup& setup) {
  for (const FileFormat& format : file_formats()) {
    if (format.header_beside == nullptr || (wanted && wanted != format.name)) continue;
    const std::string header = format.header_beside(file.path);
    if (header.empty()) continue;
    setup.reads_file(header);
    static_cast<OpenedInput&>(file) = OpenedInput(header);
    return;
  }
}

}  // namespace

RecordingFile open_recording_file(const std::string& path, const std::optional<std::string>& format, std::int64_t skip,
                                  const ReaderParams& params, Setup& setup) {
  const bool may_be_sigmf = format.value_or("sigmf") == "sigmf";
  const bool is_stem = may_be_sigmf && path != "-" && !exists(path);
  const bool is_pair = may_be_sigmf && (has_sigmf_name(path) || (is_stem && exists(SigmfPaths(path).meta)));
  RecordingFile file = is_pair ? open_sigmf_pair(path, setup)
                               : open_bytes(is_stem && exists(path + ".sigmf") ? path + ".sigmf" : path, skip, setup);
  if (!is_pair && path != "-") turn_to_header_beside(file, format, setup);
  if (is_pair || format) {
    file.format = &format_named(format.value_or("sigmf"));
  } else {
    // This comes first, since what an offset passes over may be a header that can be read.
    file.format = &recognise(file, params.dtype || facts_of_raw_name(path, setup).dtype.code != 0, setup);
  }
  if (params.dataset && file.format->name != "hdf5")
    throw ParamError("dataset", "dataset is for HDF5 files, and this is ", file.format->title);
  if (const char* name = params.encoding ? "encoding" : "columns";
      (params.encoding || !params.columns.empty()) && file.format->name != "csv")
    throw ParamError(name, name, " is for CSV files, and this is ", file.format->title, "; if it is CSV, set format");
  if (skip > 0 && !file.format->concatenates) {
    throw ParamError("offset", "offset is for raw files, and this is ", file.format->title,
                     "; use start, or set format: raw");
  }
  if (skip > 0 && !file.input->is_pipe()) {
    if (skip > file.range.bytes)
      throw ParamError("offset", "offset is beyond the ", file.range.bytes, " bytes of ", file.input->name());
    file.narrow(skip, file.range.bytes - skip);
  }
  if (!file.header && file.format->open != nullptr) {
    file.header = reading_as(*file.format, std::string(file.input->name()),
                             [&] { return file.format->open(file, {params, setup}); });
  }
  return file;
}

}  // namespace millrace
