// An output that several ranks write parts of.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>

#include "io/file.hpp"

namespace millrace {

/// A hidden file beside it that holds the job's number while the output has holes. Other ranks know by it that their
/// path leads to the same place.
class Beacon {
 public:
  Beacon(const std::string& output, std::uint64_t job);
  Beacon(const Beacon&) = delete;
  Beacon& operator=(const Beacon&) = delete;
  ~Beacon();

 private:
  std::string path_;
};

bool is_unfinished(const std::string& output);

/// On a later rank: opens what rank 0 has made.
File open_shared(const std::string& output, std::uint64_t job);

}  // namespace millrace
