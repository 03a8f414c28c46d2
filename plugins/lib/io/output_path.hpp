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

/// Whether anything has this name, even a link that leads nowhere.
bool is_name_taken(const std::string& path);

/// The name of a hidden file beside another: a/b.c and ".d" give a/.b.c.d.
std::string hidden_beside(const std::string& path, const std::string& ending);

/// Locks the file, to show other runs that it is being written, even those that reach it by a hard link or from another
/// machine. Throws if one of them is writing it.
void lock_output(File& file);
/// Throws if another run is writing the file. Call it before renaming or removing one.
void refuse_if_locked(const std::string& path);

/// Opens an output. A device or a pipe is opened as it is. An ordinary file is returned locked and empty, and must not
/// exist yet unless `may_truncate`.
File open_output(const std::string& path, bool may_truncate, const Host& host);

/// Renames a file, but never over another: returns false if `to` is taken. Throws on any other failure.
bool rename_if_free(const std::string& from, const std::string& to);
/// Removes a file if it is there. Throws if it cannot.
void remove_file(const std::string& path);
/// The same, but a name that cannot be looked up, as one that is too long, is no failure.
void remove_if_there(const std::string& path);

}  // namespace millrace
