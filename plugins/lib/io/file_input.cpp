#include "lib/io/file_input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <millrace/stage/error.hpp>

#include "lib/io/direct_read_ahead.hpp"

namespace millrace {
namespace {

std::string name_of(const std::vector<FileRange>& files) {
  const std::string first = File::show(files.front().path, true);
  return files.size() == 1 ? first : text(first, " to '", files.back().path, "'");
}

std::int64_t misalignment(const char* address) { return reinterpret_cast<std::intptr_t>(address) % direct_read_unit; }

/// Whether this many readers, with reads of this size, have as much in flight as reading ahead would, which costs a
/// copy. A few would leave the disk idle while they work on their blocks.
bool keep_disk_busy(int readers, std::int64_t bytes) {
  return readers >= 8 && bytes >= chunk_bytes && readers * bytes >= chunks_ahead * chunk_bytes;
}

}  // namespace

FileInput::FileInput(std::vector<FileRange> files) : ByteInput(name_of(files)) {
  std::vector<std::int64_t> ends;
  std::vector<Identity> identities;
  for (const FileRange& range : files) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + range.bytes);
    struct stat status{};
    identities.push_back(range.path != "-" && stat(range.path.c_str(), &status) == 0 ? Identity::of(status)
                                                                                     : Identity{});
  }
  ranges_ = std::make_shared<Ranges>(Ranges{std::move(files), std::move(ends), std::move(identities)});
  open(0);
}

FileInput::FileInput(const FileInput& other, const Shared& shared)
    : ByteInput(other.name()),
      ranges_(other.ranges_),
      shared_(shared),
      bounce_(shared.direct_ahead != nullptr ? bounce_bytes + direct_read_unit : 0) {
  open(0);
}

void FileInput::open(std::size_t range) {
  const FileRange& file = ranges_->files[range];
  const std::string& path = file.path;
  decoder_ = file.open_decoder ? file.open_decoder() : nullptr;
  file_ = File(path, O_RDONLY);
  // Either alone may change: the time as a file grows, and the inode on some network file systems.
  const Identity before = ranges_->identities[range];
  const Identity now = Identity::of(file_.status());
  if (before.inode != 0 && now.inode != before.inode && now.changed_ns != before.changed_ns)
    fail(file_.name(), " was replaced by another file after the run began");
  opened_ = range;
  // Standard input shares its flags with whoever started us.
  direct_ =
      shared_.direct_ahead != nullptr && !decoder_ && path != "-" && fcntl(file_.descriptor(), F_SETFL, O_DIRECT) == 0;
}

std::int64_t FileInput::read_direct(char* to, std::int64_t bytes, std::int64_t offset) {
  const std::int64_t before = offset % direct_read_unit;
  const bool in_step = misalignment(to) == before;
  const bool straight = in_step && before == 0 && bytes >= direct_read_unit;
  char* const landing =
      straight ? to : bounce_.data() + (direct_read_unit - misalignment(bounce_.data())) % direct_read_unit;
  // If the address and the offset are misaligned by the same amount, only the partial sectors at each end are copied.
  const std::int64_t rounded = std::min((before + bytes + direct_read_unit - 1) / direct_read_unit * direct_read_unit,
                                        in_step ? direct_read_unit : bounce_bytes);
  ssize_t count = 0;
  while ((count = pread(file_.descriptor(), landing, straight ? bytes - bytes % direct_read_unit : rounded,
                        offset - before)) < 0) {
    if (errno != EINTR) file_.fail_to("read");
  }
  const std::int64_t got = std::clamp<std::int64_t>(count - before, 0, bytes);
  if (!straight) std::memcpy(to, landing + before, got);
  shared_.disk_bytes.add(got);
  return got;
}

/// Reads the open range's file. Returns the number of bytes read, which may be less than was asked for, and is 0 only
/// at the file's end.
std::int64_t FileInput::read_some(char* to, std::int64_t bytes, std::int64_t offset, bool is_large, bool is_passed_on) {
  if (decoder_) {
    decoder_->read(to, bytes, offset);
    return bytes;
  }
  if (!direct_) {
    if (shared_.cache_ahead != nullptr) shared_.cache_ahead->prepare(reader_, opened_, offset, bytes);
    if (!is_passed_on) return file_.read_at(to, bytes, offset);
    shared_.host.read_file(*block_, {to, static_cast<std::size_t>(bytes)}, file_.descriptor(), offset, file_.name());
    return bytes;
  }
  if (is_large && misalignment(to) == offset % direct_read_unit) return read_direct(to, bytes, offset);
  bytes = std::min(bytes, chunk_bytes - offset % chunk_bytes);
  return shared_.direct_ahead->copy(to, bytes, opened_, offset) ? bytes : read_direct(to, bytes, offset);
}

void FileInput::read(void* to, std::int64_t bytes, std::int64_t offset) {
  read_ranges(static_cast<char*>(to), bytes, offset, false);
}

void FileInput::pass_on(void* to, std::int64_t bytes, std::int64_t offset) {
  read_ranges(static_cast<char*>(to), bytes, offset, true);
}

void FileInput::read_ranges(char* to, std::int64_t bytes, std::int64_t offset, bool is_passed_on) {
  const std::vector<std::int64_t>& ends = ranges_->ends;
  const bool is_large = keep_disk_busy(shared_.readers, bytes);
  while (bytes > 0) {
    const auto index = static_cast<std::size_t>(std::ranges::upper_bound(ends, offset) - ends.begin());
    const FileRange& range = ranges_->files.at(index);
    if (index != opened_) open(index);
    const std::int64_t wanted = std::min(bytes, ends[index] - offset);
    const std::int64_t from = range.begin + range.bytes - (ends[index] - offset);
    const std::int64_t got = read_some(to, wanted, from, is_large, is_passed_on);
    if (got == 0) fail(file_.name(), " became shorter while it was being read");
    to += got;
    offset += got;
    bytes -= got;
  }
}

}  // namespace millrace
