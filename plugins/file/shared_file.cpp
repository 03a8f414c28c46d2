#include "file/shared_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <utility>

#include "io/names.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

std::string beacon_of(const std::string& output) {
  const auto [folder, name] = split_path(output);
  return folder + "." + name + ".unfinished";
}

File open_shared(const std::string& output, std::uint64_t job) {
  // Listing the folder makes a network file system forget that the files were not there.
  std::error_code ignored;
  const fs::directory_iterator listing(fs::absolute(output).parent_path(), ignored);
  std::uint64_t found = 0;
  if (!(std::ifstream(beacon_of(output)) >> found) || found != job)
    fail("'", output, "' is not the file that rank 0 writes; put it on a file system that all ranks share");
  return {output, O_WRONLY};
}

}  // namespace

Beacon::Beacon(const std::string& output, std::uint64_t job) : path_(beacon_of(output)) {
  unlink(path_.c_str());
  File file(path_, O_WRONLY | O_CREAT | O_EXCL);
  file.write_at(
      text(job, "\nThe job with that number has not finished the file beside this one, which may have holes.\n"), 0);
  file.close();
}

Beacon::~Beacon() { unlink(path_.c_str()); }

bool is_unfinished(const std::string& output) { return access(beacon_of(output).c_str(), F_OK) == 0; }

PartWriter::PartWriter(const std::string& output, Writer& writer, const Stream& stream, bool syncs, const Start& start)
    : file_(open_shared(output, start.job())),
      writer_(writer),
      header_bytes_(std::ssize(writer.header(stream))),
      syncer_(output, start, syncs) {}

void PartWriter::write(const CpuBlock& block) {
  const mr_port& in = block.input();
  const auto frames = block.in<char>();
  const std::int64_t offset = header_bytes_ + in.position * in.frame_bytes;
  file_.write_at(writer_.encode({frames.data(), frames.size()}, in.position, block.timebase()), offset);
  if (!unsynced_from_ && in.frames > 0) unsynced_from_ = offset;
  if (unsynced_from_ && (block.last() || syncer_.is_due()))
    syncer_.add(file_, *std::exchange(unsynced_from_, std::nullopt));
  block.last() ? syncer_.begin() : syncer_.advance();
}

void PartWriter::finish() {
  if (unsynced_from_) syncer_.add(file_, *unsynced_from_);
  file_.close();
  syncer_.finish();
}

}  // namespace millrace
