// Reads ranges of files as one run of bytes, through the page cache or with O_DIRECT.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/io/byte_input.hpp"
#include "lib/io/cache_read_ahead.hpp"
#include "lib/io/file.hpp"
#include "lib/io/file_range.hpp"

namespace millrace {

class DirectReadAhead;

/// Ranges of files, one after another. It keeps only one file open, so the list may be of any length.
class FileInput final : public ByteInput {
 public:
  /// With O_DIRECT, reads that are not aligned pass through a buffer of this size.
  static constexpr std::int64_t bounce_bytes = 1 << 20;

  /// What the readers of one stream share.
  struct Shared {
    CacheReadAhead* cache_ahead = nullptr;
    /// If there is one, files are read past the page cache, where their file system allows that.
    DirectReadAhead* direct_ahead = nullptr;
    int readers = 1;  ///< How many there are.
    Counter disk_bytes{};
    Host host{};
  };

  explicit FileInput(std::vector<FileRange> files);
  /// Makes a second reader of the same bytes, for another thread.
  FileInput(const FileInput& other, const Shared& shared);

  std::int64_t size() const override { return ranges_->ends.back(); }
  std::int64_t reach(std::int64_t end) override { return std::min(end, size()); }
  void read(void* to, std::int64_t bytes, std::int64_t offset) override;
  void pass_on(void* to, std::int64_t bytes, std::int64_t offset) override;
  /// The block that `pass_on` fills from now on.
  void set_block(const CpuBlock& block) { block_ = &block; }

  const std::vector<FileRange>& ranges() const { return ranges_->files; }
  bool is_direct() const { return direct_; }

 private:
  struct Identity {
    ino_t inode = 0;  ///< 0 if it is not known.
    std::int64_t changed_ns = 0;

    static Identity of(const struct stat& file) {
      return {file.st_ino, file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec};
    }
  };
  struct Ranges {
    std::vector<FileRange> files;
    std::vector<std::int64_t> ends;
    std::vector<Identity> identities;
  };

  void open(std::size_t range);
  void read_ranges(char* to, std::int64_t bytes, std::int64_t offset, bool is_passed_on);
  std::int64_t read_some(char* to, std::int64_t bytes, std::int64_t offset, bool is_large, bool is_passed_on);
  std::int64_t read_direct(char* to, std::int64_t bytes, std::int64_t offset);

  std::shared_ptr<const Ranges> ranges_;
  Shared shared_;
  const CpuBlock* block_ = nullptr;
  CacheReadAhead::Reader reader_;
  bool direct_ = false;  ///< Whether the open file has O_DIRECT.
  std::size_t opened_ = 0;
  File file_;
  std::unique_ptr<ByteInput> decoder_;  ///< If the open range has one, it is read in place of the file.
  std::vector<char> bounce_;
};

}  // namespace millrace
