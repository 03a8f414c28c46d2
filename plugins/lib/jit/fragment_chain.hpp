// A run of element-wise stages, as CUDA source for a kernel to apply to each value that it loads or stores.
#pragma once

#include <deque>
#include <millrace/stage/fragment.hpp>
#include <millrace/stage/neighbour.hpp>
#include <string>

#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// The C++ type of a dtype's elements, such as "Complex<std::int16_t>".
std::string element_type(Dtype dtype);
/// An expression for exactly this double.
std::string double_literal(double value);

class FragmentChain {
 public:
  /// `own` is the dtype that the kernel computes with on this side.
  explicit FragmentChain(Dtype own = {}) : stored_(own), own_(own) {}

  /// Takes a neighbour that has or declares a fragment, unless it cannot run on that side or there is no room for its
  /// arguments.
  bool absorb(Neighbour& neighbour);
  /// Adds a fragment that follows all others.
  void append(const Fragment& fragment, Dtype out);

  /// An empty chain for the fragments that follow these on the same port, if the kernel has work to do in between.
  FragmentChain sequel() const;

  bool empty() const { return links_.empty(); }
  /// Whether a fragment adds to a counter, and so must be applied just once to each value.
  bool counts() const;
  /// Whether a fragment is so much work that it is called, and not inlined.
  bool has_long_fragment() const;
  /// What lies in memory. Packed samples count as unsigned integers of an element's size.
  Dtype stored() const { return stored_; }
  /// If the kernel's input comes straight from a convert to floats, returns its scale, which the kernel must then
  /// apply. Otherwise returns 1.
  double take_gain();

  /// Defines a struct with the types In and Out, the constant is_identity, and
  /// `static Out apply(In x, std::int64_t frame, std::int64_t element, const FragmentArguments&)`.
  /// Its type Gapless is for blocks with no gap: there a fragment's constant `may_have_gaps` is false. Asking whether a
  /// value is lost is a branch, which makes a thread wait for each load in turn. If none asks, it is the same type.
  std::string source(const char* name) const;
  /// `given` has the members of all fragments, laid out as in mr_port.fragment_arguments.
  FragmentArguments arguments_from(const void* given) const;

 private:
  struct Link {
    Fragment fragment;
    Dtype in;
    Dtype out;
  };

  std::deque<Link> links_;
  std::int64_t first_byte_ = 0;      ///< Of its own arguments, among the port's.
  std::int64_t argument_bytes_ = 0;  ///< Up to the end of those.
  Dtype stored_;
  Dtype own_;
  double gain_ = 1;
  double offset_ = 0;  ///< Of the convert whose scale is gain_.
};

}  // namespace millrace
