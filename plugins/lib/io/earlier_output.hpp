// Keeps the output of an earlier run, by renaming it, as if_exists: keep asks.
#pragma once

#include <functional>
#include <millrace/stage/setup.hpp>
#include <string>
#include <vector>

namespace millrace {

/// A function that returns what a sink's file holds if no frame came, such as a bare header. Such a file is not worth
/// keeping.
using EmptyOutput = std::function<std::string()>;

/// Whether the path is a writable ordinary file that is empty, or holds exactly what `blank` returns.
bool is_empty_output(const std::string& path, const EmptyOutput& blank);

/// Renames the files of one earlier output to free names that share a tag, and logs it: out.npy becomes out-kept1.npy.
/// Where a path is a link, the file that it leads to is renamed. Returns the first file's new name.
std::string keep_earlier_output(const std::vector<std::string>& paths, const Host& host);

}  // namespace millrace
