// Finds the outputs that a stage reads: by `from` or by its place in the list, and through any includes.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "plan/wiring.hpp"

namespace millrace {

/// A name is looked up in the file that it is written in, and then in those that include it. An include's name stands
/// for its last output, and in its file, `input` stands for what it reads.
class InputFinder {
 public:
  InputFinder(const Config& config, const std::vector<const Declaration*>& declarations, Problems& problems);

  /// How many inputs the stage is given.
  int count(int stage) const;
  /// One of those. If there is no such output, a problem says why.
  std::optional<OutputRef> find(int stage, int input);
  /// Adds a problem for each name in an include's `from` that no call of `find` has led to.
  void refuse_unread_inputs();

 private:
  /// A stage or an include.
  struct Reader {
    const StageEntry& entry;
    int first;  ///< The stage, or the include's first.
  };

  Reader reader_of(int include) const;
  bool starts_include(const Reader& reader) const;
  int count(const Reader& reader) const;
  std::optional<OutputRef> find(const Reader& reader, int input);
  std::optional<OutputRef> find_above(const Reader& reader);
  std::optional<OutputRef> find_named(const Reader& reader, const std::string& written);
  std::optional<OutputRef> input_of(int include, int input, const Reader& reader);
  int last_with_output(int include) const;
  std::optional<OutputRef> checked(const Reader& reader, OutputRef read, const std::string& name);
  Strings names_seen_by(const Reader& reader) const;
  std::nullopt_t reject(const StageEntry& entry, const std::string& message);

  const std::vector<StageEntry>& stages_;
  const std::vector<Include>& includes_;
  const std::vector<const Declaration*>& declarations_;
  Problems& problems_;
  std::unordered_map<std::string, int> by_name_;  ///< The stage that each name stands for.
  std::set<std::pair<int, int>> inputs_read_;     ///< By include and input.
  std::set<std::string> reported_;                ///< Several stages may come upon one mistake in an include.
  int asking_stage_ = 0;
};

}  // namespace millrace
