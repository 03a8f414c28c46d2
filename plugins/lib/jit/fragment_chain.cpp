#include "lib/jit/fragment_chain.hpp"

#include <bit>
#include <cstring>
#include <regex>
#include <utility>

#include "lib/configure/fusion.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/declared_work.hpp"

namespace millrace {
namespace {

std::int64_t padded_bytes(const Fragment& fragment) { return pad_to(fragment.argument_bytes, MR_FRAGMENT_ALIGNMENT); }

/// A kernel applies its fragments in dozens of places. Copies of a long one would take many seconds to compile, and
/// gain little, since its own work outweighs a call.
bool is_long(const Fragment& fragment) {
  static const std::regex long_function(R"(\b(a?(sin|cos|tan)\w*|powf?|fmodf?)\()");
  return fragment.body.size() > 2500 || std::regex_search(fragment.body, long_function);
}

/// A decoder's input is bytes, of which each element has the same number.
Dtype input_element(const Neighbour& neighbour) {
  const std::int64_t elements = neighbour.output().elements();
  if (neighbour.input().elements() == elements) return neighbour.input().dtype;
  return {MR_UNSIGNED | static_cast<mr_dtype>(8 * neighbour.input().frame_bytes() / elements)};
}

}  // namespace

std::string element_type(Dtype dtype) {
  if (dtype.is_complex()) return text("Complex<", element_type(dtype.real()), ">");
  if (dtype.is_float()) return dtype.bits() == 32 ? "float" : "double";
  return text(dtype.is_unsigned() ? "std::uint" : "std::int", dtype.bits(), "_t");
}

std::string double_literal(double value) {
  return text("__longlong_as_double(", std::bit_cast<std::uint64_t>(value), "ULL)");
}

bool FragmentChain::absorb(Neighbour& neighbour) {
  const std::optional<Fragment> fragment = neighbour.fragment() ? neighbour.fragment() : declared_fragment(neighbour);
  // A kernel may load a value several times.
  if (!fragment || (fragment->counts && !neighbour.is_after()) ||
      argument_bytes_ + padded_bytes(*fragment) > std::int64_t{sizeof(FragmentArguments)})
    return false;
  if (neighbour.fragment()) neighbour.take_fragment();
  if (neighbour.is_after()) {
    append(*fragment, neighbour.output().dtype);
    return true;
  }
  if (const std::optional<SampleConversion> conversion = as_conversion(neighbour); conversion && empty()) {
    gain_ = conversion->scale;
    offset_ = conversion->offset;
  }
  stored_ = input_element(neighbour);
  links_.push_front({*fragment, stored_, neighbour.output().dtype});
  argument_bytes_ += padded_bytes(*fragment);
  return true;
}

void FragmentChain::append(const Fragment& fragment, Dtype out) {
  links_.push_back({fragment, std::exchange(stored_, out), out});
  argument_bytes_ += padded_bytes(fragment);
}

FragmentChain FragmentChain::sequel() const {
  FragmentChain chain(stored_);
  chain.first_byte_ = chain.argument_bytes_ = argument_bytes_;
  return chain;
}

bool FragmentChain::counts() const { return std::ranges::any_of(links_, &Fragment::counts, &Link::fragment); }

bool FragmentChain::has_long_fragment() const { return std::ranges::any_of(links_, is_long, &Link::fragment); }

double FragmentChain::take_gain() {
  if (gain_ != 1) links_.back().fragment.body = text("return centred<Out>(x, ", double_literal(offset_), ");");
  return std::exchange(gain_, 1);
}

std::string FragmentChain::source(const char* name) const {
  const auto types = [](Dtype in, Dtype out) {
    return text("using In = ", element_type(in), "; using Out = ", element_type(out), ";\n");
  };
  std::string structs;
  std::string calls;
  std::int64_t offset = first_byte_;
  for (int i = 0; const auto& [fragment, in, out] : links_) {
    const std::string type = text("Fragment", i);
    structs +=
        text("struct ", type, " {\n", types(in, out), fragment.members, "\n", is_long(fragment) ? "__noinline__ " : "",
             "Out apply(In x, std::int64_t frame, std::int64_t element) const {\n", fragment.body, "\n}\n};\n");
    if (!fragment.members.empty()) {
      structs += text("static_assert(sizeof(", type, ") == ", fragment.argument_bytes,
                      ", \"fragment_arguments() must return the members, of the same size\");\n");
    }
    calls += text("const auto x", i + 1, " = reinterpret_cast<const ", type, "*>(arguments.bytes.data() + ", offset,
                  ")->apply(x", i, ", frame, element);\n");
    offset += padded_bytes(fragment);
    ++i;
  }
  const std::string chain = text(name, "Chain");
  const bool minds_gaps = structs.find("may_have_gaps") != std::string::npos;
  return text("template <bool may_have_gaps> struct ", chain, " {\n",
              empty() ? types(own_, own_) : types(links_.front().in, links_.back().out), "using Gapless = ", chain,
              "<false>;\nstatic constexpr bool is_identity = ", empty(), ";\n", structs,
              "static __forceinline__ Out apply(In x0, std::int64_t frame, std::int64_t element, "
              "const FragmentArguments& arguments) {\n",
              calls, "return x", links_.size(), ";\n}\n};\nusing ", name, " = ", chain, "<", minds_gaps, ">;\n");
}

FragmentArguments FragmentChain::arguments_from(const void* given) const {
  FragmentArguments arguments;
  if (argument_bytes_ > 0) std::memcpy(arguments.bytes.data(), given, argument_bytes_);
  return arguments;
}

}  // namespace millrace
