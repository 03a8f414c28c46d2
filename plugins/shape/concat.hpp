// The parameters and shape rules of the concat and stack stages.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

namespace millrace {

class Concat {
 public:
  Concat() = default;
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  /// An input's place in each row of the output. A row is the axis with all that follow it.
  struct Part {
    Shape shape;  ///< With the axis, also if that is new.
    std::int64_t first_index = 0;
    std::int64_t first_byte = 0;
    std::int64_t bytes = 0;
  };

  explicit Concat(bool adds_axis) : adds_axis_(adds_axis) {}
  void mark_output(const Block& block) const;

  std::vector<Part> parts_;
  std::int64_t rows_ = 1;  ///< In one frame.
  std::int64_t row_bytes_ = 0;

 private:
  std::vector<Stream> inputs_with_axis(Setup& setup);
  Shares placed(Shares shares, const Part& part) const;

  bool adds_axis_ = false;
  AxisChoice axis_{0};
  int index_ = 0;  ///< Of the axis.
  Shape shape_;    ///< Of the output.
  Host host_;
};

/// A concat along a new axis.
class Stack : public Concat {
 public:
  Stack() : Concat(true) {}
};

}  // namespace millrace
