#include "plot/figure.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "plot/canvas.hpp"

namespace millrace {
namespace {

constexpr int left_margin = 88;
constexpr int top_margin = 44;
constexpr int bottom_margin = 58;
constexpr int right_margin = 128;

/// Lightness rises steadily, so it reads in grey and with colour blindness too.
Colour shade(double share) {
  constexpr std::array<Colour, 7> stops{0x0b0724, 0x35286e, 0x2b6290, 0x1f958b, 0x5cc163, 0xd4df3a, 0xfffbd0};
  if (std::isnan(share)) return 0x999999;
  const double position = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
  const auto below = std::min(static_cast<std::size_t>(position), stops.size() - 2);
  Colour colour = 0;
  for (const unsigned shift : {0U, 8U, 16U}) {
    const double part = std::lerp(stops[below] >> shift & 0xffU, stops[below + 1] >> shift & 0xffU,
                                  position - static_cast<double>(below));
    colour |= static_cast<Colour>(std::lround(part)) << shift;
  }
  return colour;
}

/// From the highest level down to where only `ignored` of them are lower, since a few deep nulls would flatten the
/// rest.
Range level_range(const Figure& figure, double ignored, double margin) {
  std::vector<double> levels;
  for (const Figure::Panel& panel : figure.panels) {
    std::ranges::copy_if(panel.levels, std::back_inserter(levels), [](double level) { return std::isfinite(level); });
  }
  if (levels.empty()) levels = {0};
  const auto low = levels.begin() + static_cast<std::ptrdiff_t>(ignored * static_cast<double>(levels.size()));
  std::ranges::nth_element(levels, low);
  Range range{*low, std::ranges::max(levels), figure.level_name, figure.level_unit};
  if (!figure.level_unit.empty()) range.low = std::max(range.low, range.high - 160);
  const double room = range.high > range.low ? margin * (range.high - range.low) : 1;
  range.low = figure.lowest.value_or(range.low - room);
  range.high = figure.highest.value_or(range.high + room);
  if (range.high <= range.low && figure.highest) range.low = range.high - 10;
  if (range.high <= range.low) range.high = range.low + 10;
  return range;
}

void write_heading(Canvas& canvas, const Figure& figure, double right) {
  canvas.text({left_margin, 20}, figure.title, 0, 17);
  canvas.text({right, 20}, figure.note, 1);
}

void draw_colour_bar(Canvas& canvas, const Box& box, const Range& levels) {
  std::vector<Colour> pixels(256);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = shade(1 - static_cast<double>(i) / 255);
  canvas.image(pixels, 1, box, box);
  canvas.frame(box);
  canvas.axis(box, Side::right, levels, false);
}

/// Where several columns share a pixel, the line passes through the lowest and the highest of them.
std::vector<Point> trace(const std::vector<double>& levels, const Range& range, const Box& box) {
  const auto columns = std::ssize(levels);
  const std::int64_t steps = std::min(columns, box.width > 1 ? static_cast<std::int64_t>(box.width) : 1);
  std::vector<Point> points;
  for (std::int64_t step = 0; step < steps; ++step) {
    double low = NAN;
    double high = NAN;
    for (std::int64_t column = step * columns / steps; column < (step + 1) * columns / steps; ++column) {
      low = std::fmin(low, levels[column]);
      high = std::fmax(high, levels[column]);
    }
    const double x = box.x + (static_cast<double>(step) + 0.5) / static_cast<double>(steps) * box.width;
    for (const double level : {low, high})
      points.push_back({x, box.bottom() - std::clamp(range.share(level), -1.0, 2.0) * box.height});
  }
  return points;
}

}  // namespace

PanelSize panel_size(std::int64_t panels) { return {panels == 1 ? 1024 : 512, panels <= 2 ? 512 : 256}; }

std::string draw_waterfall(const Figure& figure) {
  const auto count = static_cast<int>(figure.panels.size());
  const PanelSize size = panel_size(count);
  const int across = count > 8 ? 4 : std::min(count, 2);
  const int name_height = count > 1 ? 22 : 0;
  const int pitch_x = left_margin + size.width + 8;
  const int pitch_y = name_height + size.height + bottom_margin;
  const int width = across * pitch_x + right_margin;
  const int height = top_margin + (count + across - 1) / across * pitch_y;
  Canvas canvas(width, height);
  const Range levels = level_range(figure, 0.05, 0);
  for (int i = 0; i < count; ++i) {
    const Figure::Panel& panel = figure.panels[i];
    const int row = i / across;
    const Box box{static_cast<double>(i % across * pitch_x + left_margin),
                  static_cast<double>(top_margin + row * pitch_y + name_height), static_cast<double>(size.width),
                  static_cast<double>(size.height)};
    std::vector<Colour> pixels;
    for (const double level : panel.levels) pixels.push_back(shade(levels.share(level)));
    const Box stretched{box.x, box.y, box.width, box.height * std::ceil(figure.rows_filled) / figure.rows_filled};
    if (!pixels.empty()) canvas.image(pixels, static_cast<int>(figure.columns), stretched, box);
    canvas.text({box.x, box.y - 13}, panel.name, 0, 14);
    canvas.frame(box);
    canvas.axis(box, Side::bottom, panel.frequency, false);
    canvas.axis(box, Side::left, figure.time, false, true);
  }
  const double top = top_margin + name_height;
  draw_colour_bar(canvas, {width - right_margin + 20.0, top, 20, height - bottom_margin - top}, levels);
  write_heading(canvas, figure, width - right_margin - 8);
  return canvas.png();
}

std::string draw_spectrum(const Figure& figure) {
  constexpr std::array<Colour, 16> colours{0x1f6fb4, 0xe8710a, 0x2a9d3a, 0xd1262b, 0x8a5cc0, 0x8c564b,
                                           0xe070b8, 0x666666, 0xa8a818, 0x12b0c0, 0x0b2a5a, 0xf2b01e,
                                           0x0c5a2a, 0x7a0c28, 0x9fb8f0, 0x000000};
  const Box box{left_margin, top_margin, 1024, 512};
  const bool has_legend = figure.panels.size() > 1;
  Canvas canvas(static_cast<int>(box.right()) + (has_legend ? right_margin + 20 : 48),
                static_cast<int>(box.bottom()) + bottom_margin);
  const Range levels = level_range(figure, 0, 0.05);
  Range band = figure.panels[0].frequency;
  for (const Figure::Panel& panel : figure.panels) {
    band.low = std::min(band.low, panel.frequency.low);
    band.high = std::max(band.high, panel.frequency.high);
  }
  canvas.axis(box, Side::bottom, band, true);
  canvas.axis(box, Side::left, levels, true);
  for (std::size_t i = 0; i < figure.panels.size(); ++i) {
    const double from = band.share(figure.panels[i].frequency.low);
    const Box part{box.x + from * box.width, box.y, (band.share(figure.panels[i].frequency.high) - from) * box.width,
                   box.height};
    canvas.line(trace(figure.panels[i].levels, levels, part), colours.at(i), box);
    if (!has_legend) continue;
    const Box key{box.right() + 14, box.y + 9 + 22 * static_cast<double>(i), 22, 3};
    canvas.image({colours.at(i)}, 1, key, key);
    canvas.text({key.right() + 6, key.y + 1}, figure.panels[i].name, 0);
  }
  canvas.frame(box);
  write_heading(canvas, figure, box.right());
  return canvas.png();
}

}  // namespace millrace
