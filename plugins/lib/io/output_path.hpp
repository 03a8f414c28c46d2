// Opening, locking and renaming the files that sinks write, without harm to anyone else's.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>

#include "lib/io/file.hpp"

namespace millrace {

/// The name that links lead to, whether or not it has a file. Empty if the path stands for a descriptor, as - and
/// /dev/stdout do, whose file is not ours to rename.
std::string follow_links(const std::string& path);

/// Whether the path leads to an ordinary file by its name, and not to nothing, a device, a pipe or a descriptor.
bool is_named_file(const std::string& path);

/// For a/b.c and ".d", a/.b.c.d.
std::string hidden_beside(const std::string& path, const std::string& ending);

/// Shows other runs that the file is being written, also those that reach it by a hard link or from another machine.
/// Throws if one of them is writing it.
void lock_output(File& file);
/// Throws likewise, of a file that is about to be renamed or removed.
void refuse_if_locked(const std::string& path);

/// Opens a device or a pipe as it is. An ordinary file comes locked and empty; unless it `may_cut`, it must be new.
File open_output(const std::string& path, bool may_truncate, const Host& host);

/// Never replaces a file: false if `to` is taken. Throws on any other failure.
bool rename_if_free(const std::string& from, const std::string& to);
/// Throws unless it is gone afterwards.
void remove_file(const std::string& path);

}  // namespace millrace
