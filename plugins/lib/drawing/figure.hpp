// Lays out and draws a waterfall or a spectrum.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/drawing/ticks.hpp"

namespace millrace {

/// All that a picture shows.
struct Figure {
  struct Panel {
    std::string name;
    double offset = 0;           ///< Added to the frequencies of the columns.
    std::vector<double> levels;  ///< [row, column]; NaN where there is none.
  };

  std::string title;
  std::string note;
  AxisRange time, frequency;            ///< What the axes measure. Their ends are those of the rows and columns.
  std::vector<Interval> rows, columns;  ///< In rising order, perhaps with holes. There is at least one of each.
  std::string level_name = "Power";
  std::string level_unit = "dB";
  std::optional<double> lowest, highest;
  std::vector<Panel> panels;
};

/// The size in pixels of each of a waterfall's panels.
struct PanelSize {
  int width, height;
};
PanelSize panel_size(std::int64_t panels);

/// These give the bytes of a PNG file. A spectrum has one row in each panel, and draws them over each other.
std::string draw_waterfall(const Figure& figure);
std::string draw_spectrum(const Figure& figure);

}  // namespace millrace
