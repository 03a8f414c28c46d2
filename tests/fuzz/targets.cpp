#include "fuzz/targets.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <millrace/stage/timebase.hpp>

#include "config/config_file.hpp"
#include "config/dtype_names.hpp"
#include "config/quantity.hpp"
#include "network/tag_header.hpp"
#include "plan/planner.hpp"

namespace millrace::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_block_bytes = 20 << 20;
constexpr std::int64_t max_blocks = 6;

struct TemporaryFolder {
  fs::path path = fs::temp_directory_path() / text("millrace-fuzz-", getpid());

  TemporaryFolder() { fs::create_directories(path); }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

std::string save(const std::string& name, std::string_view content) {
  static const TemporaryFolder folder;
  std::ofstream(folder.path / name, std::ios::binary) << content;
  return folder.path / name;
}

/// A pipe that holds `content` and then ends.
struct FilledPipe {
  std::array<int, 2> ends{};

  explicit FilledPipe(std::string_view content) {
    if (pipe2(ends.data(), O_NONBLOCK) != 0 || write(ends[1], content.data(), content.size()) < 0)
      throw std::logic_error("no pipe");
    close(ends[1]);
  }
  ~FilledPipe() { close(ends[0]); }
  std::string path() const { return text("/proc/self/fd/", ends[0]); }
};

void put_input(Node& node, std::string_view input) {
  if (node.text == "INPUT") node.text = input;
  for (Node& item : node.items) put_input(item, input);
}

/// `stages` has the word INPUT where `input` belongs.
PlannedPipeline plan(const std::string& stages, std::string_view input) {
  static const Registry registry(plugin_search_path({}, {}));
  Config config =
      parse_config("{engine: {block: 4096, streams: 1, fuse: false}, stages: [" + stages + ", {type: null_sink}]}", "");
  for (StageEntry& stage : config.stages) put_input(stage.params, input.substr(0, input.find('\0')));
  return make_plan(config, registry, {}, [](std::uint32_t, const std::string&) {});
}

/// Passes blocks down a line of stages on this thread, in buffers of the exact size, which a ring is not.
class SerialRunner {
 public:
  explicit SerialRunner(PlannedPipeline planned)
      : plan_(std::move(planned.plan)), instances_(std::move(planned.instances)) {
    plan_.stages.pop_back();
  }

  void run() {
    for (const Edge& edge : plan_.edges) {
      if (edge.block_frames > max_block_bytes / edge.stream.frame_bytes()) return;
    }
    if (plan_.stages[0].room > 0) return run_live_source();
    for (PlannedStage& stage : plan_.stages) start(stage);
    const Edge& first = plan_.edges[0];
    const bool live = plan_.stages[0].is_live();
    std::int64_t position = 0;
    for (std::int64_t block = 0; block < max_blocks && (live || position < first.stream.frames); ++block) {
      // The last blocks of a file are those most likely to be wrong.
      if (!live && block == max_blocks - 2)
        position = (first.stream.frames - 1) / first.block_frames * first.block_frames;
      std::int64_t frames = live ? first.block_frames : std::min(first.block_frames, first.stream.frames - position);
      const bool ended = pass(position, frames);
      position += frames;
      if (ended) break;
    }
  }

 private:
  StageInstance& instance(const PlannedStage& stage) const {
    return instances_[static_cast<int>(&stage - plan_.stages.data())];
  }

  /// It keeps bytes beyond its count in its room, so that has to slide along one buffer.
  void run_live_source() {
    static std::vector<char> ring(2 * max_block_bytes);
    PlannedStage& source = plan_.stages[0];
    start(source);
    const Edge& edge = plan_.edges[0];
    const std::int64_t frame_bytes = edge.stream.frame_bytes();
    for (std::int64_t block = 0, position = 0; position * frame_bytes < max_block_bytes; ++block) {
      std::int64_t produced = 0;
      const mr_port output{MR_PORT_SIZE,
                           MR_CPU,
                           &ring[position * frame_bytes],
                           position,
                           edge.block_frames,
                           frame_bytes,
                           &produced,
                           nullptr,
                           0,
                           nullptr,
                           nullptr,
                           0,
                           0,
                           nullptr};
      const mr_port* const port = &output;
      if (instance(source).process(
              {MR_BLOCK_SIZE, 0, 0, 1, nullptr, &port, edge.block_frames, nullptr, nullptr, 0, 0, nullptr}))
        return;
      if (produced < 0 || produced > edge.block_frames || block > 10'000)
        throw std::logic_error("it miscounts, or never ends");
      position += produced;
    }
  }

  void start(PlannedStage& stage) {
    const StartServices services{
        [&](std::int64_t bytes, const void* data) -> void* {
          std::vector<char>& memory = memory_.emplace_back(bytes);
          return data != nullptr ? std::memcpy(memory.data(), data, bytes) : memory.data();
        },
        [&](const std::string&, const std::string&, std::uint32_t) { return &counts_.emplace_back(); },
        [](std::uint32_t, const mr_mark&) {}, nullptr};

    instance(stage).start({MR_START_SIZE, 1, stage.max_steps, stage.max_frames, 0.1, 0, 1, 0, nullptr, 0, HUGE_VAL},
                          services);
  }

  bool pass(std::int64_t position, std::int64_t& frames) {
    bool ended = false;
    std::vector<char> in;
    mr_port input{};
    const Timebase timebase;
    for (PlannedStage& stage : plan_.stages) {
      const std::int64_t frame_bytes = plan_.edges[stage.outputs[0]].stream.frame_bytes();
      std::vector<char> out(frames * frame_bytes);
      std::int64_t produced = 0;
      const mr_port output{MR_PORT_SIZE, MR_CPU, out.data(), position, frames, frame_bytes, &produced,
                           nullptr,      0,      &timebase,  nullptr,  0,      0,           nullptr};
      const std::array<const mr_port*, 2> ports{&input, &output};
      const auto inputs = static_cast<std::uint32_t>(stage.inputs.size());
      ended |= instance(stage).process(
          {MR_BLOCK_SIZE, 0, inputs, 1, ports.data(), &ports[1], frames, nullptr, nullptr, 0, 0, &input});
      if (stage.is_live() && (produced < 0 || produced > frames))
        throw std::logic_error("more frames than there is room for");
      if (stage.is_live()) frames = produced;
      if (frames == 0) break;
      input = output;
      input.frames = frames;
      in = std::move(out);
    }
    return ended;
  }

  std::deque<std::vector<char>> memory_;
  std::deque<std::int64_t> counts_;
  Plan plan_;
  StageInstances instances_;  ///< Last, so that the stages go before their memory.
};

template <class Body>
void may_refuse(std::string_view input, Body body) {
  try {
    body();
  } catch (const std::runtime_error& refusal) {
    // The plugin boundary turns every exception into a message, so those of the standard library are known by theirs.
    const std::string_view message = refusal.what();
    for (const char* mark :
         {": basic_string", ": vector::", ": map::at", ": array::at", ": std::bad_", ": bad optional"}) {
      if (message.find(mark) != std::string_view::npos && input.find(mark + 2) == std::string_view::npos)
        throw std::logic_error(refusal.what());
    }
  }
}

/// The input's length picks where to start.
void read_recording(const std::string& format, const std::string& path, std::string_view input) {
  const std::string source = text("{type: file_source, path: INPUT, start: ", input.size() % 3,
                                  format.empty() ? "" : ", format: ", format, "}");
  may_refuse(input, [&] { SerialRunner(plan(source, path)).run(); });
}

auto recording(const std::string& format) {
  return [format](std::string_view input) {
    read_recording(format, save("recording", input), input);
    read_recording(format, FilledPipe(input).path(), input);
  };
}

auto stage(const std::string& entry, bool takes_file = false) {
  return [entry, takes_file](std::string_view input) {
    may_refuse(input, [&] {
      plan("{type: signal_source, frames: 0}, " + entry, takes_file ? save("constants", input) : input);
    });
  };
}

void sigmf(std::string_view input) {
  static const std::string data = save("pair.sigmf-data", std::string(1000, 'x'));
  // It would name a file of this machine.
  if (input.find('/') == std::string_view::npos) read_recording("sigmf", save("pair.sigmf-meta", input), input);
}

void description(std::string_view input) {
  for (const char* given : {"start_time: INPUT", "meta: {ra: INPUT}", "meta: {note: INPUT, location: [INPUT, 0]}",
                            "axes: [{name: INPUT, unit: MHz, origin: INPUT, step: 1}]", "axes: [{values: [INPUT, 1]}]"})
    may_refuse(input, [&] { plan(text("{type: signal_source, frames: 0, channels: 2, ", given, "}"), input); });
}

/// The input takes the place of a good file's heap of texts, which is the part that we parse and not libhdf5.
void hdf5_heap(std::string_view input) {
  static const std::string good = [] {
    const char* const path = std::getenv("MILLRACE_FUZZ_HDF5");
    return text(std::ifstream(path != nullptr ? path : "", std::ios::binary).rdbuf());
  }();
  constexpr std::size_t heap_bytes = 4096;
  const std::size_t heap = good.find("GCOL");
  if (heap == std::string::npos) throw std::logic_error("MILLRACE_FUZZ_HDF5 must name an HDF5 file that has texts");
  input = input.substr(0, heap_bytes);
  read_recording("hdf5", save("recording", std::string(good).replace(heap, input.size(), input)), input);
}

void detached_gnuradio(std::string_view input) {
  static const std::string data = save("detached", std::string(1000, 'x'));
  read_recording("", save("detached.hdr", input), input);
}

/// The input is a file's name, and then the note beside a PortaPack file.
void named_file(std::string_view input) {
  constexpr std::size_t longest_name = 200;
  const std::string name(input.substr(0, std::min(input.find_first_of({"/\0", 2}), longest_name)));
  const std::string path = save("named_" + name, std::string(1000, 'x'));
  read_recording("", path, input);
  fs::remove(path);
  save("noted.TXT", input);
  read_recording("", save("noted.C16", std::string(1000, 'x')), input);
}

/// The input is a capture, which takes its datagrams through all that live ones pass.
auto packets(const std::string& settings) {
  return [settings](std::string_view input) {
    may_refuse(input, [&] {
      SerialRunner(plan("{type: udp_source, pcap: INPUT, max_gap: 100kB, " + settings + "}", save("capture", input)))
          .run();
    });
  };
}

/// The input is a message from GNU Radio. What its tags say must also pass through zmq_sink's own header.
void zmq_tags(std::string_view input) {
  may_refuse(input, [&] {
    std::string_view samples = input;
    for (const auto& [frame, tags] : take_tag_header(samples).tags) {
      const std::string sent = make_tag_header(frame, tags);
      std::string_view rest = sent;
      const FrameTags back = take_tag_header(rest).tags[0];
      if (!rest.empty() || back.rate != tags.rate || back.frequency != tags.frequency ||
          back.time_ns.value_or(0) != tags.time_ns.value_or(0))
        throw std::logic_error("the tags do not come back as they were sent");
    }
  });
}

void config(std::string_view input) {
  parse_quantity(input);
  parse_dtype(input);
  // What follows a line of three dashes is a second file, which the first may include.
  const std::size_t cut = std::min(input.find("\n---\n"), input.size());
  save("part.yaml", input.substr(cut));
  const std::string file = save("config.yaml", input.substr(0, cut));
  may_refuse(input, [&] { parse_config(read_config_file(file), file); });
}

const std::map<std::string, std::function<void(std::string_view)>>& targets() {
  static const std::map<std::string, std::function<void(std::string_view)>> all{
      {"any", recording("")},
      {"npy", recording("npy")},
      {"wav", recording("wav")},
      {"flac", recording("flac")},
      {"psrfits", recording("psrfits")},
      {"hdf5_heap", hdf5_heap},
      {"tar", recording("sigmf")},
      {"dada", recording("dada")},
      {"guppi", recording("guppi")},
      {"vdif", recording("vdif")},
      {"sigproc", recording("sigproc")},
      {"mark5b", recording("mark5b, channels: 16, dtype: ru2")},
      {"mark5b_rate", recording("mark5b, channels: 32, dtype: ru1, sample_rate: 62500")},
      {"blue", recording("blue")},
      {"sdriq", recording("sdriq")},
      {"gnuradio", recording("gnuradio")},
      {"gnuradio_hdr", detached_gnuradio},
      {"names", named_file},
      {"csv", recording("csv")},
      {"sigmf", sigmf},
      {"pcap", packets("dtype: ci16, header_bytes: 2")},
      {"counter", packets("protocol: counter, counter: {bytes: 2, first: 3}, dtype: i16, listen: [1, 2], reorder: 3")},
      {"byte_counter", packets("protocol: counter, counter: {bytes: 2, counts: bytes}, dtype: i16, channels: 3, "
                               "listen: [1, 2], reorder: 3")},
      {"frame_counter",
       packets(
           "protocol: counter, counter: {bytes: 2, counts: frames, step: 2}, dtype: u8, reorder: 3, on_loss: skip")},
      {"vita49", packets("protocol: vita49, reorder: 3, on_loss: skip")},
      {"vdif_udp", packets("protocol: vdif, reorder: 3")},
      {"zmq_tags", zmq_tags},
      {"spead", packets("protocol: spead, items: {data: 0x4300}, dtype: u8, reorder: 3, on_loss: skip")},
      {"spead_streams", packets("protocol: spead, items: {data: 0x4300, time: 0x1600, stream: 0x4101}, step: 500, "
                                "streams: [1, 2], dtype: i16, reorder: 8")},
      {"array", stage("{type: matmul, weights: INPUT}", true)},
      {"formula", stage("{type: map, expr: INPUT}")},
      {"description", description},
      {"config", config},
      {"listing", [](std::string_view input) { may_refuse(input, [&] { read_listings(save("plugin.so", input)); }); }}};
  return all;
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& target : targets()) names.push_back(target.first);
  return names;
}

void feed(const std::string& target, std::string_view input) { targets().at(target)(input); }

}  // namespace millrace::fuzz
