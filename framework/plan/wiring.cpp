#include "plan/wiring.hpp"

#include <algorithm>
#include <charconv>
#include <set>

namespace millrace {
namespace {

enum class Mark : std::uint8_t { unseen, on_path, good, bad };

struct Wirer {
  const std::vector<StageEntry>& entries;
  const std::vector<const Declaration*>& declarations;
  Problems& problems;
  Wiring wiring{};
  std::vector<Mark> marks{};
  std::vector<int> path{};

  template <class... Parts>
  void reject(int entry, const Parts&... message) {
    problems.add(entries[entry].from_where, text("stage '", entries[entry].name, "': ", message...));
    marks[entry] = Mark::bad;
  }

  /// `written` is NAME, or NAME.N for output N.
  void connect(int entry, const std::string& written) {
    const std::size_t dot = std::min(written.find('.'), written.size());
    const auto found = std::ranges::find(entries, written.substr(0, dot), &StageEntry::name);
    if (found == entries.end()) {
      Words names;
      for (const StageEntry& other : entries) names.push_back(other.name);
      reject(entry, "no stage is named '", written, "'", suggest(written, names));
      return;
    }
    Tap tap{static_cast<int>(found - entries.begin()), dot < written.size() ? -1 : 0};
    const char* end = written.data() + written.size();
    if (dot < written.size() && std::from_chars(written.data() + dot + 1, end, tap.output).ptr != end) tap.output = -1;
    connect(entry, tap);
  }

  void connect(int entry, Tap tap) {
    const Declaration* source = declarations[tap.entry];
    const std::string& name = entries[tap.entry].name;
    if (source != nullptr && source->outputs == 0) {
      reject(entry, "'", name, "' is a sink and has no output; name the stage to read with 'from'");
    } else if (source != nullptr && (tap.output < 0 || tap.output >= source->outputs)) {
      reject(entry, "the outputs of '", name, "' are ", name, ".0 to ", name, ".", source->outputs - 1);
    } else {
      wiring.inputs[entry].push_back(tap);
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
      connect(entry, Tap{entry - 1, 0});
    }
  }

  bool visit(int entry) {
    if (marks[entry] == Mark::on_path) {
      Words names;
      for (auto it = std::ranges::find(path, entry); it != path.end(); ++it) names.push_back(entries[*it].name);
      reject(entry, "it is part of a cycle: ", join(names, " reads "), " reads ", entries[entry].name);
    }
    if (marks[entry] != Mark::unseen) return marks[entry] == Mark::good;
    marks[entry] = Mark::on_path;
    path.push_back(entry);
    bool good = true;
    for (const Tap& tap : wiring.inputs[entry]) good &= visit(tap.entry);
    path.pop_back();
    marks[entry] = good ? Mark::good : Mark::bad;
    if (good) wiring.order.push_back(entry);
    return good;
  }

  void refuse_dangling_outputs() {
    std::set<std::pair<int, int>> read;
    for (const auto& taps : wiring.inputs) {
      for (const Tap& tap : taps) read.emplace(tap.entry, tap.output);
    }
    for (const int entry : wiring.order) {
      for (int output = 0; output < declarations[entry]->outputs; ++output) {
        if (read.contains({entry, output})) continue;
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
  wirer.marks.resize(count, Mark::bad);
  for (int entry = 0; entry < count; ++entry) {
    if (declarations[entry] == nullptr) continue;
    wirer.marks[entry] = Mark::unseen;
    wirer.connect_all(entry);
  }
  for (int entry = 0; entry < count; ++entry) wirer.visit(entry);
  // While a reader is missing or miswired, an unread output is only an echo of that.
  if (std::ssize(wirer.wiring.order) == count) wirer.refuse_dangling_outputs();
  return wirer.wiring;
}

}  // namespace millrace
