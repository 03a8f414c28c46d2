#include "lib/formats/part.hpp"

#include <unistd.h>

#include <filesystem>

#include "lib/formats/fields.hpp"
#include "lib/formats/sigmf.hpp"
#include "lib/formats/tar.hpp"
#include "lib/formats/vdif.hpp"
#include "lib/io/names.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Part open_bytes(const std::string& path, std::int64_t pipe_skip, Setup& setup) {
  setup.reads_file(path == "-" ? "/dev/stdin" : path);
  if (std::error_code ignored; path != "-" && fs::is_directory(path, ignored))
    fail("'", path, "' is a folder; name its files, as in '", (fs::path(path) / "*").string(), "'");
  return {path, pipe_skip};
}

void attach(Part& data, SigmfMeta meta) {
  if (data.input->is_pipe() && meta.trailing_bytes > 0)
    fail("it has core:trailing_bytes, which needs a file, not a pipe");
  if (meta.trailing_bytes > 0) data.narrow(0, data.piece.bytes - meta.trailing_bytes);
  data.header = std::move(meta.header);
}

Part open_sigmf_pair(const std::string& path, Setup& setup) {
  const SigmfPaths paths(path);
  if (!exists(paths.meta) && exists(paths.data))
    fail("'", paths.meta, "' is missing; format: raw with a dtype reads the samples without it");
  const Part description = open_bytes(paths.meta, 0, setup);
  return reading_as(format_named("sigmf"), description.input->name(), [&] {
    SigmfMeta meta = read_sigmf_meta(*description.input, 0, description.input->reach(unlimited), setup);
    const std::string data =
        meta.dataset.empty() ? paths.data : (fs::path(paths.meta).parent_path() / meta.dataset).string();
    if (const double rate = meta.header.stream.frame_rate; !exists(data)) {
      fail("it describes ", meta.header.encoding.stored, " samples", rate > 0 ? text(" at ", rate, " Hz") : "",
           ", but its data file, '", data, "', is missing");
    }
    Part part = open_bytes(data, 0, setup);
    attach(part, std::move(meta));
    return part;
  });
}

void open_sigmf_archive(Part& part, const Host& host) {
  if (part.input->is_pipe()) fail("an archive may have its metadata last, so it needs a file, not a pipe");
  const std::vector<TarMember> members = list_tar(*part.input);
  std::vector<TarMember> metas;
  for (const TarMember& member : members) {
    // macOS adds a ._ file for each real one.
    if (member.name.ends_with(".sigmf-meta") && !fs::path(member.name).filename().string().starts_with("._"))
      metas.push_back(member);
  }
  if (metas.empty()) fail("it is no tar archive with a .sigmf-meta file in it");
  if (metas.size() > 1)
    fail("it holds ", metas.size(), " recordings, such as ", shown(metas[0].name), " and ", shown(metas[1].name),
         "; unpack it and name one");
  SigmfMeta meta = read_sigmf_meta(*part.input, metas[0].offset, metas[0].bytes, host);
  const fs::path wanted = meta.dataset.empty() ? fs::path(SigmfPaths(metas[0].name).data)
                                               : fs::path(metas[0].name).parent_path() / meta.dataset;
  const auto data = std::ranges::find_if(members, [&](const TarMember& member) {
    return fs::path(member.name).lexically_normal() == wanted.lexically_normal();
  });
  if (data == members.end()) fail("it lacks the data file ", shown(wanted.string()));
  const std::int64_t present = std::min(data->bytes, part.piece.bytes - data->offset);
  if (present < data->bytes)
    host.warn(text(part.input->name(), " is truncated: it has ", present, " of its ", data->bytes, " bytes of data"));
  meta.trailing_bytes = std::max<std::int64_t>(0, meta.trailing_bytes - (data->bytes - present));
  part.narrow(data->offset, present);
  attach(part, std::move(meta));
}

const Format& recognise(const Part& part, bool has_dtype) {
  Input& input = *part.input;
  const bool is_terminal = part.path == "-" && isatty(STDIN_FILENO) != 0;
  const bool looks = !input.is_pipe() || (!has_dtype && !is_terminal);
  const Format* found = looks ? format_by_content(input.bytes(0, head_bytes), input.name()) : nullptr;
  if (found == nullptr) found = format_by_name(part.path);
  if (found == nullptr && looks && !has_dtype && seems_vdif(input)) found = &format_named("vdif");
  return found != nullptr ? *found : format_named("raw");
}

}  // namespace

Part open_part(const std::string& path, const std::optional<std::string>& format, std::int64_t skip,
               const SourceParams& params, Setup& setup) {
  const bool may_be_sigmf = format.value_or("sigmf") == "sigmf";
  const bool is_stem = may_be_sigmf && path != "-" && !exists(path);
  const bool is_pair = may_be_sigmf && (has_sigmf_name(path) || (is_stem && exists(SigmfPaths(path).meta)));
  Part part = is_pair ? open_sigmf_pair(path, setup)
                      : open_bytes(is_stem && exists(path + ".sigmf") ? path + ".sigmf" : path, skip, setup);
  if (is_pair || format) {
    part.format = &format_named(format.value_or("sigmf"));
  } else {
    // This comes first, since what an offset passes over may be a header that can be read.
    part.format = &recognise(part, params.dtype || dtype_from_name(path, setup).code != 0);
  }
  if (skip > 0 && !part.format->joins) {
    throw ParamError("offset", "offset is for raw files, and this is ", part.format->title,
                     "; use start, or set format: raw");
  }
  if (skip > 0 && !part.input->is_pipe()) {
    if (skip > part.piece.bytes)
      throw ParamError("offset", "offset is beyond the ", part.piece.bytes, " bytes of ", part.input->name());
    part.narrow(skip, part.piece.bytes - skip);
  }
  if (!part.header && part.format->read == nullptr)
    reading_as(*part.format, part.input->name(), [&] { open_sigmf_archive(part, setup); });
  return part;
}

}  // namespace millrace
