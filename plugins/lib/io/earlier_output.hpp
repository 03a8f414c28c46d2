// Keeps the output of an earlier run, by renaming it, as if_exists: keep asks.
#pragma once

#include <functional>
#include <millrace/stage/setup.hpp>
#include <string>
#include <vector>

namespace millrace {

/// Gives what a sink's file holds if no frame came. Such a file is not worth keeping.
using EmptyOutput = std::function<std::string()>;

/// Whether that is an ordinary file which is empty or blank, and can be written again.
bool is_empty_output(const std::string& path, const EmptyOutput& blank);

/// Gives the files of one earlier output names that are free, all with the same tag, and says so: out.npy becomes
/// out-kept1.npy. Where a path is a link, the file that it leads to is renamed. Returns the first one's new name.
std::string keep_earlier_output(const std::vector<std::string>& paths, const Host& host);

}  // namespace millrace
