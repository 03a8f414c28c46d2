// The parameters of detect that say which cells CFAR trains on.
#pragma once

#include <millrace/stage/description.hpp>
#include <optional>

#include "lib/dsp/detect/cfar_window.hpp"

namespace millrace {

class CfarParams {
 public:
  void describe(Description& stage);

  /// For a fixed level, which takes none of them.
  void refuse_any() const;

  /// Without its factors. If the only axis is the last, each line is a row, and a block is one plane of them:
  /// `rows.length` is then 0, for the caller to fill in.
  CfarWindow window(const Stream& stream, bool is_ordered) const;

  /// Those of the window's axes that the user has named, in the frame's order.
  std::vector<CfarAxis> axes(const Stream& stream) const;

 private:
  Value axis_;
  Value wrap_;
  std::optional<Shape> guard_;
  std::optional<Shape> train_;
  std::optional<std::int64_t> order_;
};

}  // namespace millrace
