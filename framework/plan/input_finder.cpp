#include "plan/input_finder.hpp"

#include <algorithm>
#include <charconv>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

/// Splits NAME.N into both, with 0 if there is no dot, and -1 if N is no number.
std::pair<std::string, int> split_output_name(const std::string& written) {
  const std::size_t dot = written.find('.');
  if (dot == std::string::npos) return {written, 0};
  int number = -1;
  const char* end = written.data() + written.size();
  const bool is_number = std::from_chars(written.data() + dot + 1, end, number).ptr == end;
  return {written.substr(0, dot), is_number ? number : -1};
}

}  // namespace

InputFinder::InputFinder(const Config& config, const std::vector<const Declaration*>& declarations, Problems& problems)
    : stages_(config.stages), includes_(config.includes), declarations_(declarations), problems_(problems) {
  for (int stage = 0; stage < std::ssize(stages_); ++stage) by_name_.emplace(stages_[stage].name, stage);
  for (int include = 0; include < std::ssize(includes_); ++include)
    by_name_.emplace(includes_[include].entry.name, last_with_output(include));
}

int InputFinder::count(int stage) const { return count({stages_[stage], stage}); }

std::optional<OutputRef> InputFinder::find(int stage, int input) {
  asking_stage_ = stage;
  return find({stages_[stage], stage}, input);
}

void InputFinder::refuse_unread_inputs() {
  for (int index = 0; index < std::ssize(includes_); ++index) {
    const Include& include = includes_[index];
    const Strings from = include.entry.from.value_or(Strings{});
    for (int input = 0; input < std::ssize(from); ++input) {
      if (!inputs_read_.contains({index, input}))
        reject(include.entry, text("it is given '", from[input], "', but no stage of ", include.file, " reads ",
                                   input == 0 ? "its input" : text("input.", input)));
    }
  }
}

InputFinder::Reader InputFinder::reader_of(int include) const {
  return {includes_[include].entry, includes_[include].first};
}

bool InputFinder::starts_include(const Reader& reader) const {
  return reader.entry.include >= 0 && includes_[reader.entry.include].first == reader.first;
}

int InputFinder::count(const Reader& reader) const {
  if (reader.entry.from) return static_cast<int>(reader.entry.from->size());
  return starts_include(reader) ? count(reader_of(reader.entry.include)) : 1;
}

std::optional<OutputRef> InputFinder::find(const Reader& reader, int input) {
  if (reader.entry.from) return find_named(reader, reader.entry.from->at(input));
  return starts_include(reader) ? input_of(reader.entry.include, input, reader) : find_above(reader);
}

std::optional<OutputRef> InputFinder::find_above(const Reader& reader) {
  if (reader.first == 0) return reject(reader.entry, "there is no stage above it to read; start with a source");
  // The entry above in the same file is a stage, or an include that ends with that stage.
  const StageEntry* above = &stages_[reader.first - 1];
  int stage = reader.first - 1;
  while (above->include != reader.entry.include) {
    stage = last_with_output(above->include);
    above = &includes_[above->include].entry;
  }
  return checked(reader, {stage, 0}, above->name);
}

std::optional<OutputRef> InputFinder::find_named(const Reader& reader, const std::string& written) {
  const auto [name, number] = split_output_name(written);
  for (int file = reader.entry.include;; file = includes_[file].entry.include) {
    const std::string full_name = file < 0 ? name : includes_[file].entry.name + "/" + name;
    if (const auto found = by_name_.find(full_name); found != by_name_.end())
      return checked(reader, {found->second, number}, full_name);
    if (file < 0) break;
    if (name == "input") return input_of(file, number, reader);
  }
  // A suggestion looks at every name, so only the first few problems get one.
  const Strings names = problems_.count() < 20 ? names_seen_by(reader) : Strings{};
  return reject(reader.entry, text("no stage is named '", written, "'", suggest(written, names)));
}

std::optional<OutputRef> InputFinder::input_of(int include, int input, const Reader& reader) {
  const Reader outer = reader_of(include);
  if (const int given = count(outer); input < 0 || input >= given) {
    return reject(reader.entry, text("the include '", outer.entry.name, "' is given ", given,
                                     " input(s), which are input.0 and so on; its 'from' lists them"));
  }
  if (outer.entry.lossy && asking_stage_ != outer.first) {
    return reject(outer.entry, text("overflow: drop is for an include whose input only its first stage reads, but '",
                                    stages_[asking_stage_].name, "' reads it"));
  }
  inputs_read_.emplace(include, input);
  return find(outer, input);
}

/// Its last stage, if all are sinks. A stage whose type could not be had may have an output.
int InputFinder::last_with_output(int include) const {
  for (int stage = includes_[include].end - 1; stage >= includes_[include].first; --stage) {
    if (declarations_[stage] == nullptr || declarations_[stage]->outputs > 0) return stage;
  }
  return includes_[include].end - 1;
}

std::optional<OutputRef> InputFinder::checked(const Reader& reader, OutputRef read, const std::string& name) {
  const Declaration* source = declarations_[read.entry];
  if (source == nullptr || (read.output >= 0 && read.output < source->outputs)) return read;
  if (source->outputs == 0)
    return reject(reader.entry, text("'", name, "' is a sink and has no output; name the stage to read with 'from'"));
  return reject(reader.entry, text("the outputs of '", name, "' are ", name, ".0 to ", name, ".", source->outputs - 1));
}

/// As they would be written in its file.
Strings InputFinder::names_seen_by(const Reader& reader) const {
  const int file = reader.entry.include;
  const std::string prefix = file < 0 ? "" : includes_[file].entry.name + "/";
  Strings names = file < 0 ? Strings{} : Strings{"input"};
  const auto add = [&](const StageEntry& entry) {
    if (entry.name.starts_with(prefix)) names.push_back(entry.name.substr(prefix.size()));
  };
  for (const StageEntry& stage : stages_) add(stage);
  for (const Include& include : includes_) add(include.entry);
  return names;
}

std::nullopt_t InputFinder::reject(const StageEntry& entry, const std::string& message) {
  const std::string whole = text(entry.type.empty() ? "include '" : "stage '", entry.name, "': ", message);
  if (reported_.insert(whole).second) problems_.add(entry.from_where, whole);
  return std::nullopt;
}

}  // namespace millrace
