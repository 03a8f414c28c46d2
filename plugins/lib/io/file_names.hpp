// File names as users write them: endings, the dtypes that they imply, patterns, and natural order.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace {

/// The name's ending in lower case, without the dot.
std::string extension_of(const std::string& path);

/// The path without its ending and the dot: a/b.c gives a/b.
std::string without_extension(const std::string& path);

/// A path's folder, with its slash, and its file's name. Join them as strings: in GCC 12, a std::filesystem::path that
/// ends in a slash is left corrupt if memory runs out while it is appended to.
std::pair<std::string, std::string> split_path(const std::string& path);

/// The dtype that a name such as x.cu8 implies for a raw file. Its code is 0 if the name implies none.
Dtype dtype_from_name(const std::string& path, const Host& host);

/// Compares runs of digits by their value, so that part9 comes before part10. Unlike strverscmp, it ignores leading
/// zeros.
bool natural_less(std::string_view a, std::string_view b);

/// A pattern for glob or fnmatch that matches exactly this text.
std::string escape_pattern(std::string_view literal);

/// The files that a pattern with *, ? or [ ] matches, in natural order; throws if there are none.
/// Anything else, and the name of a file that exists, stands for itself.
std::vector<std::string> expand_pattern(const std::string& pattern);

}  // namespace millrace
