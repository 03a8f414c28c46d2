#include "python_stage.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <millrace/stage/axis_label.hpp>
#include <millrace/stage/events.hpp>

#include "ports.hpp"
#include "stream_description.hpp"

namespace millrace::python {
namespace {

// Of a variable output in each call, beyond that of its steps.
constexpr std::int64_t usual_room_bytes = 1 << 20;

nb::object number_of(const Value& value) {
  for (const char* unit : {"Hz", "s", "B"}) {
    try {
      return nb::cast(value.real(unit));
    } catch (const ParamError&) {  // NOLINT(bugprone-empty-catch): it has another unit, or is no number.
    }
  }
  return nb::none();
}

nb::object to_python(const Value& value) {
  if (value.is_map()) {
    nb::dict map;
    for (const Value& item : value.items()) map[item.key().c_str()] = to_python(item);
    return map;
  }
  if (value.is_list()) {
    nb::list list;
    for (const Value& item : value.items()) list.append(to_python(item));
    return list;
  }
  const std::string written = value.text();
  return nb::make_tuple(nb::bytes(written.data(), written.size()), number_of(value));
}

/// An attribute of one of the classes in millrace/_settings.py.
template <class T>
T field(nb::handle settings, const char* name) {
  return nb::cast<T>(settings.attr(name));
}

void set_steps(Setup& setup, nb::handle settings) {
  const auto produce = field<std::int64_t>(settings, "produce");
  for (int index = 0; const nb::handle input : settings.attr("inputs")) {
    const auto consume = field<std::int64_t>(input, "consume");
    const auto window = field<std::int64_t>(input, "window");
    const auto lead = field<std::int64_t>(input, "lead");
    if (field<bool>(input, "goes_by_time")) {
      setup.takes_events(index, field<double>(settings, "ahead"),
                         field<std::optional<double>>(settings, "max_delay").value_or(MR_UNKNOWN));
    } else if (field<bool>(input, "has_own_steps")) {
      setup.steps(consume, produce).input_steps(index, consume, window, lead);
    } else {
      setup.steps(consume, produce).window(window, lead);
      if (setup.period(index) > 1) setup.slow_input(index);
    }
    ++index;
  }
  setup.tail(static_cast<Tail>(field<int>(settings, "tail"))).batch(field<std::int64_t>(settings, "batch"));
  if (field<bool>(settings, "variable")) setup.variable();
  if (field<bool>(settings, "names_columns")) setup.follows_progress();
  if (field<bool>(settings, "lines_up")) setup.lines_up();
}

Stream output_of(const Setup& setup, Stream stream, nb::handle output) {
  if (auto columns = field<std::vector<std::string>>(output, "columns"); !columns.empty())
    return event_stream(std::move(stream), std::move(columns));
  if (const auto dtype = field<std::optional<std::string>>(output, "dtype")) {
    stream.dtype = setup.parse_dtype(*dtype);
    if (stream.dtype.code == 0) fail("'", *dtype, "' is no dtype that a stream can have");
  }
  if (const auto shape = field<std::optional<Shape>>(output, "shape")) stream.reshape(*shape);
  for (int axis = 0; const nb::handle label : output.attr("axes")) {
    set_label(stream, axis++,
              {field<std::string>(label, "name"), field<std::string>(label, "unit"), field<double>(label, "origin"),
               field<std::optional<double>>(label, "step"), field<std::vector<double>>(label, "values"),
               field<std::vector<std::string>>(label, "texts")});
  }
  return stream;
}

nb::list descriptions_of(const std::vector<Stream>& streams) {
  nb::list list;
  for (const Stream& stream : streams) list.append(description_of(stream));
  return list;
}

}  // namespace

void PythonStage::describe(Description& stage) {
  stage.inputs(inputs_.size(), inputs_.size()).outputs(outputs_.size());
  for (std::size_t i = 0; const auto& [name, is_required, is_live] : params_) {
    Param& param = stage.param(name.c_str(), values_[i++], "An argument of its function or class.");
    if (is_required) param.required();
    if (is_live) param.live();
  }
  make_runner_.use([&](nb::handle make) { runner_ = Callback(make()); });
}

void PythonStage::configure(Setup& setup) {
  for (int i = 0; i < setup.inputs(); ++i) inputs_[i] = setup.input(i);
  runner_.use([&](nb::handle runner) {
    nb::dict given;
    for (std::size_t i = 0; i < params_.size(); ++i) {
      if (values_[i]) given[std::get<0>(params_[i]).c_str()] = to_python(values_[i]);
    }
    const nb::object settings = runner.attr("configure")(given, descriptions_of(inputs_), setup.is_on_gpu());
    set_steps(setup, settings);
    std::int64_t room = usual_room_bytes;
    for (int i = 0; const nb::handle output : settings.attr("outputs")) {
      outputs_.at(i) = output_of(setup, inputs_.at(field<int>(settings, "main")), output);
      setup.output(outputs_[i], i);
      room = std::min(room, std::max<std::int64_t>(usual_room_bytes / outputs_[i++].frame_bytes(), 1));
    }
    setup.room(field<std::optional<std::int64_t>>(settings, "room").value_or(room));
    runner.attr("expect")(descriptions_of(outputs_));
  });
}

void PythonStage::start(Start& /*start*/) const {
  runner_.use([](nb::handle runner) { runner.attr("start")(); });
}

void PythonStage::call(const Block& block, void* stream) const {
  keep_thread_state();
  runner_.use([&](nb::handle runner) {
    nb::list inputs;
    nb::list outputs;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      Port port(block.input(i), inputs_[i]);
      port.is_leading = &block.input(i) == &block.last_input();
      inputs.append(std::move(port));
    }
    for (int i = 0; i < std::ssize(outputs_); ++i) outputs.append(Port(block.output(i), outputs_[i]));
    runner.attr("process")(inputs, outputs, block.steps(), block.last(), reinterpret_cast<std::intptr_t>(stream));
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      const auto& given = nb::cast<const Port&>(outputs[i]);
      if (block.output(i).produced != nullptr) block.produced(given.produced, i);
      if (block.output(i).progress != nullptr) block.output_progress(i) = given.progress;
    }
  });
}

void PythonStage::change(Change& change) const {
  const auto found = std::ranges::find(params_, change.name(), [](const auto& param) { return std::get<0>(param); });
  runner_.use([&](nb::handle runner) {
    runner.attr("change")(std::get<0>(*found), to_python(values_[found - params_.begin()]));
  });
}

void PythonStage::flush() const {
  runner_.use([](nb::handle runner) { runner.attr("flush")(); });
}

}  // namespace millrace::python
