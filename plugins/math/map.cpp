#include "math/map.hpp"

#include <iomanip>

#include "lib/configure/memory.hpp"
#include "lib/jit/declared_work.hpp"
#include "lib/jit/formula_parser.hpp"
#include "math/map_output.hpp"

namespace millrace {
namespace {

// The CPU keeps a batch of values for each instruction, and those should stay in its cache.
constexpr std::size_t max_fused_instructions = 256;

}  // namespace

void Map::describe(Description& stage) {
  stage.inputs(1, 2).replayable().help(
      "An element-wise formula of x, and of y if there is a second input. Inputs and constants broadcast as in NumPy. "
      "Integer samples arrive scaled to [-1, 1), and counts as they are. It computes in single precision, unless an "
      "input or 'to' needs double. A real result of complex samples, such as abs(x), has no centre frequency, and "
      "conj(x) makes an upper sideband of a lower one. 10 or 20 times a log10 is labelled dB.");
  stage
      .param("expr", formula_,
             "Made of + - * / % ** and brackets; comparisons, and, or, not, which give 0 or 1; numbers such as 2.5 and "
             "1j; pi and e; the "
             "functions abs angle conj cos exp imag log log10 log2 real sin sqrt where; and for real values only, "
             "atan2 ceil clip complex "
             "floor hypot max min round tan tanh.")
      .required();
  stage.param("to", to_, "The result's dtype. To integers it is rounded and saturated, but not scaled.");
  stage.param("constants", constants_given_, "A map from names to numbers, lists, or .npy or text files.");
}

void Map::configure(Setup& setup) {
  if (constants_given_ && !constants_given_.is_map())
    constants_given_.reject("expected a map, such as {gain: 2, h: response.npy}");
  if (constants_given_.items().size() > max_constants) constants_given_.reject("there are more than ", max_constants);
  single_ = !to_ || to_->bits() <= (to_->is_float() ? 32 : 16);
  for (int i = 0; i < setup.inputs(); ++i) single_ &= setup.input(i).dtype.floating().bits() == 32;
  const Dtype real = single_ ? dtype_of<float>() : dtype_of<double>();

  std::vector<Stream> inputs;  // The inputs before they are converted to floats.
  std::vector<Symbol> symbols;
  std::vector<std::vector<Axis>> axes;
  const auto add = [&](const std::string& name, const Stream& stream, const Array& array) {
    if (std::ranges::count(symbols, name, &Symbol::name) > 0)
      throw ParamError("constants", "'", name, "' is the name of an input");
    axes.push_back(stream.axes);
    symbols.push_back({name, array.is_complex});
    operands_.push_back({array.is_complex ? 2 : 1, array.values.empty() ? stream.elements() : 0, stream.elements()});
    arrays_.push_back(array);
  };
  for (int i = 0; i < setup.inputs(); ++i) {
    inputs.push_back(setup.input(i));
    const Stream in = setup.input_as(setup.input(i).dtype.is_complex() ? real.complex() : real, i);
    if (i == 0) out_ = in;
    add(i == 0 ? "x" : "y", in, {in.shape(), {}, in.dtype.is_complex()});
  }
  for (const Value& item : constants_given_.items()) {
    Array array = load_array(item, setup);
    if (array.is_table) std::erase(array.shape, 1);
    Stream shaped;
    shaped.reshape(array.shape);
    add(item.key(), shaped, array);
  }

  try {
    program_ = parse_formula(formula_, symbols);
  } catch (const std::runtime_error& mistake) {
    throw ParamError("expr", mistake.what());
  }
  for (int i = 0; i < std::ssize(operands_); ++i) {
    const Shape before = out_.shape();
    if (!program_.loads(i) || broadcast(out_.axes, axes[i])) continue;
    throw ParamError(i < setup.inputs() ? "" : "constants", symbols[i].name, " has shape ", to_string(arrays_[i].shape),
                     ", which does not broadcast with ", to_string(before));
  }
  out_.dtype = to_.value_or(program_.result.is_complex() ? real.complex() : real);
  if (program_.result.is_complex() && !out_.dtype.is_complex()) {
    throw ParamError("to", "the formula is complex, so it cannot be ", out_.dtype, "; take its abs, real or imag");
  }
  const Formula formula{program_, inputs, arrays_};
  refuse_unused_constants(setup.inputs());
  out_.value_unit = unit_of(formula);
  refuse_lossy_rounding(formula, out_);
  place_in_frequency(formula, out_);
  if (out_.dtype.is_complex() && !program_.result.is_complex()) program_.result.im = program_.add({});
  setup.output(out_);
  keep_axes(setup);
  setup.share_exponent(share_exponent(formula));
  declare(setup);
  declare_memory(setup);
}

void Map::declare_memory(Setup& setup) const {
  std::int64_t table_bytes = 0;
  for (int i = 0; i < std::ssize(operands_); ++i) {
    if (!program_.loads(i)) continue;
    if (const std::int64_t values = std::ssize(arrays_[i].values); values > 1) {
      const std::int64_t bytes = values * operands_[i].components * (single_ ? 4 : 8);
      setup.allocates(bytes).allocates_on_host(values * array_value_bytes + bytes);
    }
    if (!needs_table(i)) continue;
    table_bytes = out_.elements() * std::int64_t{sizeof(std::int64_t)};
    setup.allocates(table_bytes);
  }
  // The tables are built on the host, one at a time.
  setup.allocates_on_host(table_bytes);
}

/// Some constants may be unused, since a variable may pick among formulas. It is a mistake if all of them are.
void Map::refuse_unused_constants(int inputs) const {
  bool is_used = std::ssize(operands_) == inputs;
  for (int i = inputs; i < std::ssize(operands_); ++i) is_used |= program_.loads(i);
  if (!is_used) constants_given_.reject("the formula uses none of them; name them in expr, or leave them out");
}

void Map::keep_axes(Setup& setup) const {
  for (int i = 0; i < setup.inputs(); ++i) {
    const Stream in = setup.input(i);
    for (int from = 0; from < in.rank() && program_.loads(i); ++from) {
      const int to = from + out_.rank() - in.rank();
      if (in.axes[from].length == out_.axes[to].length) setup.keeps_axis(from, to, i);
    }
  }
}

void Map::declare(Setup& setup) const {
  std::string constants;
  for (std::size_t i = 0; const Value& item : constants_given_.items()) {
    const Array& array = arrays_[setup.inputs() + i++];
    if (!item.is_number() || array.is_complex) return;
    constants += text(std::setprecision(17), std::quoted(item.key()), ": ", array.values[0].real(), ", ");
  }
  // The formula is put on one line, since YAML gives a meaning to what starts a line.
  std::string line = formula_;
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  if (out_.dtype.is_float())
    setup.declare("map", text("{expr: ", std::quoted(line), ", constants: {", constants, "}}"));
}

bool Map::absorb(const Neighbour& neighbour) {
  const Dtype real = single_ ? dtype_of<float>() : dtype_of<double>();
  if (neighbour.input().dtype.real() != real || neighbour.output().dtype.real() != real) return false;
  const std::optional<Program> other = declared_formula(neighbour);
  if (!other || other->instructions.size() + program_.instructions.size() > max_fused_instructions) return false;
  const Program first = neighbour.is_after() ? program_ : *other;
  const Program second = neighbour.is_after() ? *other : program_;
  program_ = first;
  program_.result = program_.append(second, [&](const Instruction& load) {
    if (load.a != 0) return program_.add(load);
    return load.b == 0 ? first.result.re : first.result.im;
  });
  if (neighbour.is_after()) {
    out_.dtype = neighbour.output().dtype;
  } else {
    operands_[0].components = neighbour.input().dtype.components();
  }
  return true;
}

void Map::upload_operands(Start& start) {
  const Dtype real = single_ ? dtype_of<float>() : dtype_of<double>();
  for (int i = 0; i < std::ssize(operands_); ++i) {
    if (!program_.loads(i)) continue;
    const Array& array = arrays_[i];
    Operand& operand = operands_[i];
    if (operand.per_frame == 0)
      operand.constant = upload_as(array.is_complex ? real.complex() : real, array.values, start);
    if (needs_table(i)) operand.table = start.upload(broadcast_table(array.shape, out_));
  }
  arrays_.clear();
}

}  // namespace millrace
