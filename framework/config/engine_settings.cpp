#include "config/engine_settings.hpp"

#include <algorithm>

namespace millrace {
namespace {

const Strings& memory_names() {
  static const Strings names{"pinned", "pageable", "mapped", "managed"};
  return names;
}

}  // namespace

const char* to_string(TransferMemory memory) { return memory_names().at(static_cast<std::size_t>(memory)).c_str(); }

const std::vector<Parameter>& engine_parameters() {
  static const std::vector<Parameter> all{
      {"backend",
       MR_PARAM_TEXT,
       "Where to compute; auto takes a GPU if there is one.",
       "",
       "auto",
       {"auto", "cuda", "cpu"}},
      {"device", MR_PARAM_INTEGER, "Which GPU; under MPI, by the local rank if not given.", "", "0", {}, 0, 1023},
      {"streams", MR_PARAM_INTEGER, "Blocks in flight; 1 turns overlap off.", "", "auto", {"auto"}, 1, 256},
      {"threads", MR_PARAM_INTEGER, "CPU workers, which also read files.", "", "auto", {"auto"}, 1, 256},
      {"block",
       MR_PARAM_INTEGER,
       "Source data per block; changes results only by rounding.",
       "B",
       "auto",
       {"auto"},
       1,
       0x1p30},
      {"latency",
       MR_PARAM_REAL,
       "A live source's part-filled block moves on after this long.",
       "s",
       "100ms",
       {},
       0,
       3600},
      {"memory", MR_PARAM_TEXT, "What the rings between the host and the GPU are made of.", "", "pinned",
       memory_names()},
      {"graphs", MR_PARAM_BOOL, "Replay steady blocks as CUDA graphs; auto does for small ones.", "", "auto", {"auto"}},
      {"fuse", MR_PARAM_BOOL, "Let neighbouring stages run back to back, or as one.", "", "true"},
      {"watchdog",
       MR_PARAM_REAL,
       "A stage that makes no progress for this long is named; 0 is never.",
       "s",
       "10s",
       {},
       0,
       1e6},
      {"on_stall", MR_PARAM_TEXT, "What follows when a stage is so named.", "", "warn", {"warn", "fail"}},
      {"distribute",
       MR_PARAM_TEXT,
       "With time, the ranks of an MPI job each take a range of the recording.",
       "",
       "none",
       {"none", "time"}},
  };
  return all;
}

EngineSettings read_engine(const Node& section, Problems& problems) {
  const Arguments given(engine_parameters(), section, "engine", "", problems);
  EngineSettings engine;
  if (const mr_value* value = given.find("backend")) engine.backend = value->text;
  if (const mr_value* value = given.find("device")) engine.device = static_cast<int>(value->integer);
  if (const mr_value* value = given.find("streams")) engine.streams = static_cast<int>(value->integer);
  if (const mr_value* value = given.find("threads")) engine.threads = static_cast<int>(value->integer);
  if (const mr_value* value = given.find("block")) engine.block_bytes = value->integer;
  if (const mr_value* value = given.find("latency")) engine.latency_s = value->real;
  if (const mr_value* value = given.find("memory"))
    engine.memory =
        static_cast<TransferMemory>(std::ranges::find(memory_names(), value->text) - memory_names().begin());
  if (const mr_value* value = given.find("graphs"); value != nullptr && value->kind == MR_VALUE_INTEGER)
    engine.graphs = value->integer != 0;
  if (const mr_value* value = given.find("fuse")) engine.fuse = value->integer != 0;
  if (const mr_value* value = given.find("watchdog")) engine.watchdog_s = value->real;
  if (const mr_value* value = given.find("on_stall")) engine.fails_on_stall = std::string_view(value->text) == "fail";
  if (engine.fails_on_stall && engine.watchdog_s == 0) {
    problems.add(section.find("on_stall")->where,
                 "on_stall: fail has no effect with watchdog: 0, which names no stage; leave out one of them");
  }
  engine.has_device = given.find("device") != nullptr;
  if (const mr_value* value = given.find("distribute")) engine.splits_time = std::string_view(value->text) == "time";
  const Node* backend = section.find("backend");
  engine.backend_where = backend != nullptr ? backend->where : section.where;
  return engine;
}

}  // namespace millrace
