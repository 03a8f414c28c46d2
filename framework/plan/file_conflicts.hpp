// Refuses a plan in which one stage would write a file that another reads or writes.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace millrace {

struct FileUse {
  std::string path;
  bool writes = false;
  std::string user;  ///< For messages, such as "stage 'out'".
  bool is_pattern = false;
  std::string stage{};     ///< Its name, if a stage uses the file.
  std::string resolved{};  ///< Absolute, with links followed.
};

struct FileUses {
  std::map<std::string, FileUse> all;  ///< By what identifies the file, whatever name it is reached by.
  std::vector<FileUse> patterns;       ///< Those of them that are patterns.
};

/// Adds a use. Throws if the same file, under any name, is already used and either use writes it.
void claim_file(FileUses& files, FileUse use);
/// Throws likewise, but compares only the resolved paths, so the uses may come from different machines.
void refuse_overlap(const FileUse& use, const FileUse& other);

}  // namespace millrace
