#include "plan/wiring.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <unordered_map>

namespace millrace {
namespace {

enum class Visit : std::uint8_t { unseen, on_path, good, bad };

struct Wirer {
  const std::vector<StageEntry>& entries;
  const std::vector<const Declaration*>& declarations;
  Problems& problems;
  Wiring wiring{};
  std::vector<Visit> visits{};
  std::vector<int> path{};
  std::unordered_map<std::string, int> by_name{};

  template <class... Parts>
  void reject(int entry, const Parts&... message) {
    problems.add(entries[entry].from_where, text("stage '", entries[entry].name, "': ", message...));
    visits[entry] = Visit::bad;
  }

  /// `written` is NAME, or NAME.N for output N.
  void connect(int entry, const std::string& written) {
    const std::size_t dot = std::min(written.find('.'), written.size());
    const auto found = by_name.find(written.substr(0, dot));
    if (found == by_name.end()) {
      Strings names;
      // A suggestion looks at every name, so only the first few problems get one.
      for (std::size_t i = 0; i < entries.size() && problems.count() < 20; ++i) names.push_back(entries[i].name);
      reject(entry, "no stage is named '", written, "'", suggest(written, names));
      return;
    }
    OutputRef read{found->second, dot < written.size() ? -1 : 0};
    const char* end = written.data() + written.size();
    if (dot < written.size() && std::from_chars(written.data() + dot + 1, end, read.output).ptr != end)
      read.output = -1;
    connect(entry, read);
  }

  void connect(int entry, OutputRef read) {
    const Declaration* source = declarations[read.entry];
    const std::string& name = entries[read.entry].name;
    if (source != nullptr && source->outputs == 0) {
      reject(entry, "'", name, "' is a sink and has no output; name the stage to read with 'from'");
    } else if (source != nullptr && (read.output < 0 || read.output >= source->outputs)) {
      reject(entry, "the outputs of '", name, "' are ", name, ".0 to ", name, ".", source->outputs - 1);
    } else {
      wiring.inputs[entry].push_back(read);
    }
  }

  void connect_all(int entry) {
    const Declaration& declared = *declarations[entry];
    const StageEntry& stage = entries[entry];
    const auto given = stage.from ? std::ssize(*stage.from) : std::min(declared.max_inputs, 1);
    if (given < declared.min_inputs || given > declared.max_inputs) {
      const std::string range = declared.min_inputs == declared.max_inputs ? "" : text(declared.min_inputs, " to ");
      reject(entry, stage.type, " takes ", range, declared.max_inputs, " input(s) but is given ", given,
             "; 'from' lists a stage's inputs");
    } else if (stage.from) {
      for (const std::string& name : *stage.from) connect(entry, name);
    } else if (given > 0 && entry == 0) {
      reject(entry, "there is no stage above it to read; start with a source");
    } else if (given > 0) {
      connect(entry, OutputRef{entry - 1, 0});
    }
  }

  bool visit(int entry) {
    if (visits[entry] == Visit::on_path) {
      Strings names;
      for (auto it = std::ranges::find(path, entry); it != path.end(); ++it) names.push_back(entries[*it].name);
      reject(entry, "it is part of a cycle: ", join(names, " reads "), " reads ", entries[entry].name);
    }
    if (visits[entry] != Visit::unseen) return visits[entry] == Visit::good;
    visits[entry] = Visit::on_path;
    path.push_back(entry);
    bool good = true;
    for (const OutputRef& read : wiring.inputs[entry]) good &= visit(read.entry);
    path.pop_back();
    visits[entry] = good ? Visit::good : Visit::bad;
    if (good) wiring.order.push_back(entry);
    return good;
  }

  void refuse_dangling_outputs() {
    std::set<std::pair<int, int>> used;
    for (const auto& inputs : wiring.inputs) {
      for (const OutputRef& read : inputs) used.emplace(read.entry, read.output);
    }
    for (const int entry : wiring.order) {
      for (int output = 0; output < declarations[entry]->outputs; ++output) {
        if (used.contains({entry, output})) continue;
        problems.add(entries[entry].params.where,
                     text("stage '", entries[entry].name, "': nothing reads its output",
                          output > 0 ? text(" ", output) : "", "; end the branch with a sink"));
      }
    }
  }
};

}  // namespace

Wiring wire(const std::vector<StageEntry>& entries, const std::vector<const Declaration*>& declarations,
            Problems& problems) {
  const int count = static_cast<int>(entries.size());
  Wirer wirer{entries, declarations, problems};
  wirer.wiring.inputs.resize(count);
  wirer.visits.resize(count, Visit::bad);
  for (int entry = 0; entry < count; ++entry) wirer.by_name.emplace(entries[entry].name, entry);
  for (int entry = 0; entry < count; ++entry) {
    if (declarations[entry] == nullptr) continue;
    wirer.visits[entry] = Visit::unseen;
    wirer.connect_all(entry);
  }
  for (int entry = 0; entry < count; ++entry) wirer.visit(entry);
  // If a stage is missing or miswired, it may be the one that was meant to read an output.
  if (std::ssize(wirer.wiring.order) == count) wirer.refuse_dangling_outputs();
  return wirer.wiring;
}

}  // namespace millrace
