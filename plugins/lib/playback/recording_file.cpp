#include "lib/playback/recording_file.hpp"

#include <unistd.h>

#include <filesystem>

#include "lib/formats/sigmf/sigmf_meta_reader.hpp"
#include "lib/formats/sigmf/sigmf_paths.hpp"
#include "lib/formats/sigmf/tar_index.hpp"
#include "lib/formats/text_fields.hpp"
#include "lib/formats/vdif/vdif_reader.hpp"
#include "lib/io/file_names.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

RecordingFile open_bytes(const std::string& path, std::int64_t pipe_skip, Setup& setup) {
  setup.reads_file(path == "-" ? "/dev/stdin" : path);
  if (std::error_code ignored; path != "-" && fs::is_directory(path, ignored))
    fail("'", path, "' is a folder; name its files, as in '", (fs::path(path) / "*").string(), "'");
  return {path, pipe_skip};
}

void attach(RecordingFile& data, SigmfMeta meta) {
  if (data.input->is_pipe() && meta.trailing_bytes > 0)
    fail("it has core:trailing_bytes, which needs a file, not a pipe");
  if (meta.trailing_bytes > 0) data.narrow(0, data.range.bytes - meta.trailing_bytes);
  data.header = std::move(meta.header);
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
    attach(file, std::move(meta));
    return file;
  });
}

void open_sigmf_archive(RecordingFile& file, const Host& host) {
  if (file.input->is_pipe()) fail("an archive may have its metadata last, so it needs a file, not a pipe");
  const std::vector<TarMember> members = list_tar(*file.input);
  std::vector<TarMember> metas;
  for (const TarMember& member : members) {
    // macOS adds a ._ file for each real one.
    if (member.name.ends_with(".sigmf-meta") && !fs::path(member.name).filename().string().starts_with("._"))
      metas.push_back(member);
  }
  if (metas.empty()) fail("it is no tar archive with a .sigmf-meta file in it");
  if (metas.size() > 1)
    fail("it holds ", metas.size(), " recordings, such as ", quote_for_message(metas[0].name), " and ",
         quote_for_message(metas[1].name), "; unpack it and name one");
  SigmfMeta meta = read_sigmf_meta(*file.input, metas[0].offset, metas[0].bytes, host);
  const fs::path wanted = meta.dataset.empty() ? fs::path(SigmfPaths(metas[0].name).data)
                                               : fs::path(metas[0].name).parent_path() / meta.dataset;
  const auto data = std::ranges::find_if(members, [&](const TarMember& member) {
    return fs::path(member.name).lexically_normal() == wanted.lexically_normal();
  });
  if (data == members.end()) fail("it lacks the data file ", quote_for_message(wanted.string()));
  const std::int64_t present = std::min(data->bytes, file.range.bytes - data->offset);
  if (present < data->bytes)
    host.warn(text(file.input->name(), " is truncated: it has ", present, " of its ", data->bytes, " bytes of data"));
  meta.trailing_bytes = std::max<std::int64_t>(0, meta.trailing_bytes - (data->bytes - present));
  file.narrow(data->offset, present);
  attach(file, std::move(meta));
}

const InputFormat& recognise(const RecordingFile& file, bool has_dtype) {
  ByteInput& input = *file.input;
  const bool is_terminal = file.path == "-" && isatty(STDIN_FILENO) != 0;
  const bool looks = !input.is_pipe() || (!has_dtype && !is_terminal);
  const InputFormat* found = looks ? format_by_content(input.bytes(0, head_bytes), input.name()) : nullptr;
  if (found == nullptr) found = format_by_name(file.path);
  if (found == nullptr && looks && !has_dtype && seems_vdif(input)) found = &format_named("vdif");
  return found != nullptr ? *found : format_named("raw");
}

}  // namespace

RecordingFile open_recording_file(const std::string& path, const std::optional<std::string>& format, std::int64_t skip,
                                  const SourceParams& params, Setup& setup) {
  const bool may_be_sigmf = format.value_or("sigmf") == "sigmf";
  const bool is_stem = may_be_sigmf && path != "-" && !exists(path);
  const bool is_pair = may_be_sigmf && (has_sigmf_name(path) || (is_stem && exists(SigmfPaths(path).meta)));
  RecordingFile file = is_pair ? open_sigmf_pair(path, setup)
                               : open_bytes(is_stem && exists(path + ".sigmf") ? path + ".sigmf" : path, skip, setup);
  if (is_pair || format) {
    file.format = &format_named(format.value_or("sigmf"));
  } else {
    // This comes first, since what an offset passes over may be a header that can be read.
    file.format = &recognise(file, params.dtype || dtype_from_name(path, setup).code != 0);
  }
  if (skip > 0 && !file.format->concatenates) {
    throw ParamError("offset", "offset is for raw files, and this is ", file.format->title,
                     "; use start, or set format: raw");
  }
  if (skip > 0 && !file.input->is_pipe()) {
    if (skip > file.range.bytes)
      throw ParamError("offset", "offset is beyond the ", file.range.bytes, " bytes of ", file.input->name());
    file.narrow(skip, file.range.bytes - skip);
  }
  if (!file.header && file.format->read == nullptr)
    reading_as(*file.format, file.input->name(), [&] { open_sigmf_archive(file, setup); });
  return file;
}

}  // namespace millrace
