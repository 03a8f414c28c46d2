#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/io/file.hpp"
#include "lib/io/input.hpp"

namespace millrace {

/// A range of a file that can seek.
struct Piece {
  std::string path;
  std::int64_t begin = 0;
  std::int64_t bytes = 0;
};

/// Pieces of files, one after another. It keeps one file open, so a list may be of any length.
class FileInput final : public Input {
 public:
  explicit FileInput(std::vector<Piece> pieces);
  /// The same bytes for another thread. With `direct` it reads past the page cache, where the file system lets it.
  FileInput(const FileInput& other, bool direct);

  std::int64_t size() const override { return chain_->ends.back(); }
  std::int64_t reach(std::int64_t end) override { return std::min(end, size()); }
  void read(void* to, std::int64_t bytes, std::int64_t offset) override;

  bool is_direct() const { return direct_; }

 private:
  struct Chain {
    std::vector<Piece> pieces;
    std::vector<std::int64_t> ends;
  };

  void open(std::size_t piece);
  std::int64_t read_direct(char* to, std::int64_t bytes, std::int64_t offset);

  std::shared_ptr<const Chain> chain_;
  bool wants_direct_ = false;
  bool direct_ = false;  ///< Of the open file.
  std::size_t opened_ = 0;
  File file_;
  std::vector<char> bounce_;
};

}  // namespace millrace
