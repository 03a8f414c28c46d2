#include "plan/wiring.hpp"

#include <algorithm>
#include <set>

#include "plan/input_finder.hpp"

namespace millrace {
namespace {

enum class Visit : std::uint8_t { unseen, on_path, good, bad };

struct Wirer {
  const std::vector<StageEntry>& entries;
  const std::vector<const Declaration*>& declarations;
  Problems& problems;
  InputFinder finder;
  Wiring wiring{};
  std::vector<Visit> visits{};
  std::vector<int> path{};

  template <class... Parts>
  void reject(int entry, const Parts&... message) {
    problems.add(entries[entry].from_where, text("stage '", entries[entry].name, "': ", message...));
    visits[entry] = Visit::bad;
  }

  void connect_all(int entry) {
    const Declaration& declared = *declarations[entry];
    const StageEntry& stage = entries[entry];
    const int given = !stage.from && declared.max_inputs == 0 ? 0 : finder.count(entry);
    if (given < declared.min_inputs || given > declared.max_inputs) {
      const std::string range = declared.min_inputs == declared.max_inputs ? "" : text(declared.min_inputs, " to ");
      return reject(entry, stage.type, " takes ", range, declared.max_inputs, " input(s) but is given ", given,
                    "; 'from' lists a stage's inputs");
    }
    for (int input = 0; input < given; ++input) {
      if (const std::optional<OutputRef> read = finder.find(entry, input)) {
        wiring.inputs[entry].push_back(*read);
      } else {
        visits[entry] = Visit::bad;
      }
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

Wiring wire(const Config& config, const std::vector<const Declaration*>& declarations, Problems& problems) {
  const int count = static_cast<int>(config.stages.size());
  Wirer wirer{config.stages, declarations, problems, InputFinder(config, declarations, problems)};
  wirer.wiring.inputs.resize(count);
  wirer.visits.resize(count, Visit::bad);
  for (int entry = 0; entry < count; ++entry) {
    if (declarations[entry] == nullptr) continue;
    wirer.visits[entry] = Visit::unseen;
    wirer.connect_all(entry);
  }
  for (int entry = 0; entry < count; ++entry) wirer.visit(entry);
  // If a stage is missing or miswired, it may be the one that was meant to read an output.
  if (std::ssize(wirer.wiring.order) == count) {
    wirer.finder.refuse_unread_inputs();
    wirer.refuse_dangling_outputs();
  }
  return wirer.wiring;
}

}  // namespace millrace
