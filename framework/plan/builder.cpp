#include "plan/builder.hpp"

#include <cmath>
#include <utility>

#include "config/dtype_names.hpp"
#include "plan/files.hpp"

namespace millrace {
namespace {

constexpr double max_step_bytes = 0x1p42;
constexpr std::int64_t max_frames = std::int64_t{1} << 62;

bool differ(long double a, long double b) { return std::abs(a - b) > 1e-12L * std::max(a, b); }

Steps read_steps(const mr_setup& setup) {
  Steps steps;
  steps.consume = setup.consume != 0 ? setup.consume : 1;
  steps.produce = setup.produce != 0 ? setup.produce : 1;
  steps.lead = setup.lead;
  for (const std::int64_t count :
       {steps.consume, steps.produce, steps.lead, setup.window, setup.scratch_bytes, setup.scratch_bytes_per_step}) {
    if (count < 0 || count > max_frames) fail("the plugin declares a size of ", count);
  }
  steps.window = setup.window != 0 ? setup.window : steps.lead + steps.consume;
  steps.tail = setup.tail;
  steps.stateless = (setup.flags & MR_STATELESS) != 0;
  steps.variable = (setup.flags & MR_VARIABLE) != 0;
  steps.accumulates = (setup.flags & MR_ACCUMULATES) != 0;
  steps.replayable = (setup.flags & MR_REPLAYABLE) != 0 && steps.stateless && !steps.variable;
  steps.splits = steps.stateless || (setup.flags & MR_SPLITS) != 0;
  steps.merge = steps.accumulates && steps.produce == 1 ? setup.merge : std::uint32_t{MR_MERGE_NONE};
  steps.ticks = (setup.flags & MR_TICKS) != 0;
  if (steps.ticks && (setup.output_count > 0 || steps.stateless || steps.lead != 0 || setup.place != MR_CPU))
    fail("the plugin asks for ticks, which only a CPU sink that is not stateless and has no lead can have");
  steps.keeps_samples = (setup.flags & MR_KEEPS_SAMPLES) != 0;
  steps.marks_gaps = (setup.flags & MR_MARKS_GAPS) != 0;
  steps.share_exponent = setup.share_exponent != 0 ? setup.share_exponent : 1;
  if (setup.flags >= 2 * MR_REPEATABLE || setup.merge > MR_MERGE_MIN || setup.tail > MR_TAIL_TRIM) {
    fail("the plugin uses a setting that this Millrace does not know; upgrade Millrace");
  }
  if (steps.window <= steps.lead) fail("the plugin declares a window no longer than its lead");
  if (steps.accumulates && (steps.stateless || steps.window != steps.consume || steps.lead != 0)) {
    fail("the plugin accumulates, so it can have neither a window nor be stateless");
  }
  if (setup.input_count > 0) return steps;
  if (steps.stateless && steps.variable) fail("a stateless source cannot have variable output");
  // A source's steps are counted in the frames it gives.
  return {steps.produce, steps.produce, steps.produce, 0, MR_TAIL_TRIM, steps.stateless, !steps.stateless, false};
}

void check_step_size(const Stream& stream, std::int64_t frames) {
  if (static_cast<double>(stream.frame_bytes()) * static_cast<double>(frames) > max_step_bytes) {
    fail("one step would hold ", frames, " frames of ", stream.frame_bytes(), " bytes, which is over 4 TiB");
  }
}

}  // namespace

Builder::Builder(Plan& plan, const Registry& registry, Log log, Words taken)
    : plan_(plan), registry_(registry), log_(std::move(log)), taken_(std::move(taken)) {}

std::unique_ptr<Stage> Builder::instantiate(const std::string& type, const std::string& name, Place place) const {
  const std::uint32_t code = place == Place::gpu ? plan_.target.gpu_code : std::uint32_t{MR_CPU};
  return std::make_unique<Stage>(registry_.load(type, code), code, name, log_);
}

std::vector<int> Builder::append(PlannedStage stage) {
  for (int& input : stage.inputs) input = deliver(input, stage.place);
  if (stage.lossy) {
    const std::string type = registry_.type_with(MR_SPILLS);
    stage.inputs[0] = insert(stage.inputs[0], type, "", stage.place);
    // Each branch drops for itself.
    std::erase_if(inserted_, [&](const auto& entry) { return entry.second == stage.inputs[0]; });
  }
  const Place place = stage.place;
  return configure(std::move(stage), place);
}

std::vector<int> Builder::append_copy(PlannedStage stage, Place side) {
  stage.copies = true;
  if (plan_.target.gpu_code != 0 && !is_shared(plan_.engine.memory) && plan_.edges[stage.inputs.at(0)].place != side)
    return configure(std::move(stage), side);
  stage.instance.reset();
  stage.outputs = stage.given = stage.inputs;
  return plan_.stages.emplace_back(std::move(stage)).outputs;
}

std::vector<int> Builder::append_link(const mr_stage_type* type, std::shared_ptr<Link> link, const std::string& base,
                                      std::vector<int> inputs) {
  PlannedStage stage;
  stage.name = taken_.emplace_back(unique_name(base, taken_));
  stage.type = type->name;
  stage.inserted = true;
  if (!inputs.empty()) link->pace = paces_[inputs[0]];
  stage.link = std::move(link);
  stage.inputs = std::move(inputs);
  stage.instance = std::make_unique<Stage>(type, MR_CPU, stage.name, log_);
  return append(std::move(stage));
}

int Builder::move_to(int edge, Place side) {
  if (plan_.edges[edge].place == side || is_shared(plan_.engine.memory)) return edge;
  for (const PlannedStage& stage : plan_.stages) {
    if (!stage.copies || !stage.instance) continue;
    if (stage.inputs[0] == edge) return stage.outputs[0];
    if (stage.outputs[0] == edge && stage.inserted) return stage.inputs[0];
  }
  PlannedStage copy;
  copy.type = registry_.type_with(side == Place::gpu ? MR_COPIES_TO_GPU : MR_COPIES_TO_CPU);
  copy.name = taken_.emplace_back(unique_name(copy.type, taken_));
  copy.place = Place::gpu;
  copy.inserted = true;
  copy.inputs = {edge};
  copy.instance = instantiate(copy.type, copy.name, copy.place);
  Problems problems;
  copy.instance->take_params({}, problems);
  problems.raise();
  return append_copy(std::move(copy), side).at(0);
}

int Builder::deliver(int edge, Place side) {
  edge = move_to(edge, side);
  const std::optional<Decoding> decoding = plan_.edges[edge].decoding;
  return decoding ? insert(edge, decoding->type, decoding->params, side) : edge;
}

void Builder::keep_encoded(int index, std::int64_t frame_bytes, const std::string& type, const std::string& params) {
  if (frame_bytes < 1) fail("the plugin declares frames of ", frame_bytes, " bytes");
  Edge& edge = plan_.edges[index];
  edge.decoding = {edge.stream, type, params};
  edge.stream.dtype = dtype_of<std::uint8_t>();
  edge.stream.reshape({frame_bytes});
}

int Builder::insert(int edge, const std::string& type, const std::string& params, Place place) {
  const auto key = std::tuple(edge, type, params, place);
  if (const auto found = inserted_.find(key); found != inserted_.end()) return found->second;
  if (++depth_ > 16) fail("stages keep inserting ", type, " in front of each other");
  PlannedStage stage;
  stage.type = type;
  const std::string own_type = registry_.unhidden(type);
  const bool has_code =
      (registry_.offers(own_type) & (place == Place::gpu ? plan_.target.gpu_code : std::uint32_t{MR_CPU})) != 0;
  stage.place = has_code ? place : Place::cpu;
  stage.inserted = true;
  stage.spills = (registry_.offers(own_type) & MR_SPILLS) != 0;
  stage.inputs = {move_to(edge, stage.place)};
  stage.name = taken_.emplace_back(unique_name(type, taken_));
  stage.instance = instantiate(own_type, stage.name, stage.place);
  const Declaration& declared = stage.instance->declaration();
  if (declared.min_inputs > 1 || declared.max_inputs < 1 || declared.outputs != 1) fail(type, " cannot be inserted");
  Problems problems;
  stage.instance->take_params(parse_yaml(params, "", false), problems);
  problems.raise();
  const Place own_place = stage.place;
  const int result = deliver(configure(std::move(stage), own_place).at(0), place);
  --depth_;
  return inserted_[key] = result;
}

void Builder::align(const PlannedStage& stage) {
  constexpr const char* paired = "its inputs are paired frame by frame, but ";
  for (const int input : stage.inputs) {
    const Pace first = paces_[stage.inputs[0]];
    const Pace other = paces_[input];
    const Stream& a = plan_.edges[stage.inputs[0]].stream;
    const Stream& b = plan_.edges[input].stream;
    if (a.frame_rate > 0 && b.frame_rate > 0 && differ(a.frame_rate, b.frame_rate)) {
      fail(paired, "come at ", a.frame_rate, " and ", b.frame_rate, " frames a second");
    }
    if (first.clock == other.clock && differ(first.rate, other.rate)) {
      const auto ratio = static_cast<double>(std::max(other.rate / first.rate, first.rate / other.rate));
      fail(paired, "one has ", ratio < 1e15 ? text(ratio, " frames") : "a whole stream",
           " for each frame of the other");
    }
    if (first.clock != other.clock && first.family == other.family)
      fail(paired, "one has a varying number of frames for each of the other");
    if (a.start_ns != 0 && b.start_ns != 0 && a.start_ns != b.start_ns) {
      const double apart_s = std::abs(static_cast<double>(__int128_t{a.start_ns} - b.start_ns)) * 1e-9;
      log_(MR_LOG_WARNING, text("stage '", stage.name, "': ", paired, "start ", apart_s,
                                " s apart; the result has the first one's time"));
    }
    if (a.center_frequency != 0 && b.center_frequency != 0 &&
        std::abs(a.center_frequency - b.center_frequency) > 1e-3) {
      log_(MR_LOG_WARNING, text("stage '", stage.name, "': its inputs have centre frequencies of ", a.center_frequency,
                                " and ", b.center_frequency, " Hz; the result has the first one's"));
    }
    for (Pace& pace : paces_) {
      if (pace.clock == other.clock) pace = {first.clock, pace.rate * first.rate / other.rate, pace.family};
      if (pace.family == other.family) pace.family = first.family;
    }
  }
}

int Builder::add_edge(const PlannedStage& stage, Stream stream, Place place) {
  if (!is_stream_dtype(stream.dtype)) fail("the plugin gives its output no dtype that a stream can have");
  for (const Axis& axis : stream.axes) {
    if (axis.length < 1) fail("its frames would have shape ", to_string(stream.shape()), ", which holds nothing");
  }
  const Steps& steps = stage.steps;
  check_step_size(stream, std::max(steps.produce, stage.room));
  // A source's outputs share its clock, unless it decides for each how much to give.
  Pace pace{(std::int64_t{plan_.seat.rank} << 32) + std::ssize(plan_.edges) -
                (steps.variable ? 0 : std::ssize(stage.outputs)),
            1};
  pace.family = stage.inputs.empty() ? pace.clock : paces_[stage.inputs[0]].family;
  if (!stage.inputs.empty()) {
    std::int64_t frames = INT64_MAX;
    for (const int input : stage.inputs) {
      if (plan_.edges[input].stream.frames >= 0) frames = std::min(frames, plan_.edges[input].stream.frames);
    }
    const long double ratio = static_cast<long double>(steps.produce) / steps.consume;
    const bool countable = !steps.variable && frames != INT64_MAX && ratio * frames < max_frames;
    stream.frames = countable ? steps.cut(0, frames, true).out_frames : std::int64_t{MR_UNKNOWN};
    stream.frame_rate = (steps.variable && !stage.spills) || steps.takes_whole_stream()
                            ? 0
                            : static_cast<double>(plan_.edges[stage.inputs[0]].stream.frame_rate * ratio);
    if (!steps.variable) pace = {paces_[stage.inputs[0]].clock, paces_[stage.inputs[0]].rate * ratio, pace.family};
  } else if (stream.frames > max_frames) {
    fail("it would give ", stream.frames, " frames; the limit is 2^62");
  }
  paces_.push_back(stage.link ? stage.link->pace : pace);
  plan_.edges.push_back({std::move(stream), place, static_cast<int>(plan_.stages.size()), {}, {}});
  return static_cast<int>(plan_.edges.size()) - 1;
}

void Builder::settle_keeping(PlannedStage& stage) const {
  if (stage.inputs.empty()) return;
  Steps& steps = stage.steps;
  const Edge& input = plan_.edges[stage.inputs[0]];
  const bool has_same_frames =
      stage.inputs.size() == 1 && steps.consume == steps.produce && steps.window == steps.consume && steps.lead == 0 &&
      std::ranges::all_of(stage.outputs,
                          [&](int output) { return plan_.edges[output].stream.shape() == input.decoded().shape(); });
  if (steps.keeps_samples && !has_same_frames)
    fail("the plugin keeps its samples, but gives other frames than it takes");
  // Only copies and decoders read a stored form.
  steps.keeps_samples |= stage.copies || (input.decoding && has_same_frames);
}

std::vector<int> Builder::configure(PlannedStage stage, Place output_place) {
  mr_stream blank{};
  blank.size = MR_STREAM_SIZE;
  blank.frames = MR_UNKNOWN;
  std::vector<mr_stream> inputs(stage.inputs.size(), blank);
  std::vector<mr_stream> outputs(stage.instance->declaration().outputs, blank);
  const auto show_input = [&](std::size_t i) {
    const Edge& edge = plan_.edges[stage.inputs[i]];
    detail::to_abi(edge.stream, inputs[i]);
    if (i > 0) return;
    for (mr_stream& output : outputs) detail::to_abi(stage.copies ? edge.stream : edge.decoded(), output);
  };
  std::vector<mr_stream*> pointers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    show_input(i);
    pointers.push_back(&inputs[i]);
  }
  for (mr_stream& output : outputs) pointers.push_back(&output);

  std::vector<FileUse> files;
  std::map<std::uint32_t, std::tuple<std::int64_t, std::string, std::string>> encoded;
  const ConfigureServices services{
      [&](std::uint32_t input, const std::string& type, const std::string& params) {
        stage.inputs.at(input) = insert(stage.inputs.at(input), type, params, stage.place);
        show_input(input);
      },
      [&](const std::string& path, std::uint32_t how) {
        files.push_back({path, how != MR_READS, text("stage '", stage.name, "'"), how == MR_WRITES_ANY});
      },
      [&](std::uint32_t output, std::int64_t frame_bytes, const std::string& type, const std::string& params) {
        encoded[output] = {frame_bytes, type, params};
      },
      [&](const std::string& name, const std::string& value) { stage.facts.emplace_back(name, value); },
      [&](std::uint32_t input, std::uint32_t from, std::uint32_t to, std::int64_t first, std::int64_t step) {
        if (input >= inputs.size() || from >= inputs[input].rank || to >= MR_MAX_RANK)
          fail("the plugin keeps axis ", from, " of input ", input, ", which does not exist");
        stage.kept_axes.push_back({static_cast<int>(input), static_cast<int>(from), static_cast<int>(to), first, step});
      }};
  mr_setup setup{};
  setup.input_count = inputs.size();
  setup.output_count = outputs.size();
  setup.inputs = pointers.data();
  setup.outputs = pointers.data() + inputs.size();
  stage.instance->configure(setup, services);

  for (const FileUse& use : files) claim_file(plan_.files, use);
  stage.steps = read_steps(setup);
  stage.is_shipped = registry_.is_shipped(stage.inserted ? registry_.unhidden(stage.type) : stage.type);
  stage.room = stage.is_live() || stage.lends ? std::clamp<std::int64_t>(setup.room, 0, max_frames) : 0;
  stage.scratch = {setup.scratch_bytes, setup.scratch_bytes_per_step};
  for (const int input : stage.inputs)
    check_step_size(plan_.edges[input].stream, std::max({stage.steps.span(), stage.steps.hop(), stage.room}));
  align(stage);
  const bool is_live = stage.inputs.empty() ? stage.is_live() && (setup.flags & MR_REPEATABLE) == 0
                                            : std::ranges::any_of(inputs, &mr_stream::is_live);
  for (mr_stream& output : outputs) {
    output.is_live = is_live ? 1 : 0;
    stage.outputs.push_back(add_edge(stage, detail::from_abi(output), output_place));
  }
  settle_keeping(stage);
  for (const auto& [output, form] : encoded)
    keep_encoded(stage.outputs.at(output), std::get<0>(form), std::get<1>(form), std::get<2>(form));
  if (stage.copies) plan_.edges[stage.outputs.at(0)].decoding = plan_.edges[stage.inputs.at(0)].decoding;
  stage.given = stage.inputs;
  for (const int input : stage.inputs) plan_.edges[input].consumers.push_back(static_cast<int>(plan_.stages.size()));
  return plan_.stages.emplace_back(std::move(stage)).outputs;
}

}  // namespace millrace
