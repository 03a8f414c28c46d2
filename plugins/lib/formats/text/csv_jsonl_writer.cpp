#include "lib/formats/text/csv_jsonl_writer.hpp"

#include <cstring>
#include <millrace/stage/events.hpp>

#include "lib/description/axis_columns.hpp"
#include "lib/description/meta.hpp"
#include "lib/description/utc.hpp"
#include "lib/dsp/element.hpp"
#include "lib/formats/text/column_names.hpp"
#include "lib/formats/text/written_text.hpp"

namespace millrace {
namespace {

constexpr std::int64_t max_columns = 1 << 20;

/// Gives the text of the index that a column of events holds, such as a channel's name.
struct NameColumn {
  std::string heading;
  int of_column;
  std::vector<std::string> texts;

  /// Null if the row holds no index, as it may after a formula.
  const std::string* text_in(const char* row) const {
    double index = 0;
    std::memcpy(&index, row + of_column * sizeof index, sizeof index);
    const bool is_index = index >= 0 && index < static_cast<double>(texts.size()) && index == std::floor(index);
    return is_index ? &texts[static_cast<std::size_t>(index)] : nullptr;
  }
};

std::vector<NameColumn> name_columns(const Stream& events) {
  std::vector<NameColumn> all;
  if (!events.is_events() || !events.searched || events.dtype != dtype_of<double>()) return all;
  for (int index = 0; const AxisColumns& columns : axis_columns(*events.searched)) {
    const Axis& axis = events.searched->axes[index++];
    const std::string heading = columns.peak + "_name";
    const std::optional<int> peak = find_column(events, columns.peak);
    if (peak && !axis.texts.empty() && !find_column(events, heading)) all.push_back({heading, *peak, axis.texts});
  }
  return all;
}

class TableWriter : public FormatWriter {
 public:
  explicit TableWriter(Stream stream)
      : stream_(std::move(stream)), fields_(event_columns(stream_)), names_(name_columns(stream_)) {
    if (!find_column(stream_, "utc")) time_column_ = find_column(stream_, "time");
    if (stream_.elements() > max_columns)
      fail("a line of text holds at most ", max_columns, " values, not ", stream_.elements(), "; write .npy");
  }

  bool writes_lines() const override { return true; }

  std::string_view encode(std::string_view frames, std::int64_t position, const Timebase& timebase) override {
    text_.clear();
    if (!frames.empty()) has_rate_ = has_rate(timebase.frame_rate, timebase.time_ns);
    for (next_ = frames.data(); next_ != frames.data() + frames.size(); ++position) {
      frame_ = next_;
      append_frame(position, timebase);
      text_ += '\n';
    }
    return text_;
  }

 protected:
  virtual void append_frame(std::int64_t position, const Timebase& timebase) = 0;

  /// Appends the next real value of the frames, and returns it. If `finite`, null is written for NaN and infinity.
  double append_value(bool finite) {
    double result = 0;
    with_component_type(stream_.dtype, [&]<class T>(T value) {
      std::memcpy(&value, next_, sizeof value);
      next_ += sizeof value;
      result = static_cast<double>(value);
      if (std::isnan(result) || (finite && std::isinf(result))) {
        text_ += finite ? "null" : "nan";
      } else {
        append_number(text_, +value);
      }
    });
    return result;
  }

  /// A sender may tell its rate only as data comes, with its time, so the first frame decides.
  bool has_rate(double rate, std::int64_t time_ns) const {
    return has_rate_.value_or(stream_.frame_rate > 0 || (rate > 0 && time_ns != 0));
  }
  static const char* time_name(bool is_in_seconds) { return is_in_seconds ? "time" : "frame"; }
  double time_of(std::int64_t position, const Timebase& timebase) const {
    return has_rate_ == true ? timebase.seconds_of(position) : timebase.index_of(position);
  }

  Stream stream_;
  std::vector<std::string> fields_;
  std::vector<NameColumn> names_;
  const char* frame_ = nullptr;
  std::optional<int> time_column_;  ///< Of events whose `utc` is worked out from it.
  std::optional<bool> has_rate_;
  std::string text_;

 private:
  const char* next_ = nullptr;
};

class CsvWriter final : public TableWriter {
 public:
  explicit CsvWriter(const Stream& stream) : TableWriter(stream) {
    // Cells as detect gives them, or some of their columns, stay a table of numbers alone, as numpy.loadtxt needs.
    const auto is_of_cell = [](const std::string& name) {
      return name == "time" || name == "index" || name == "value";
    };
    if (std::ranges::all_of(fields_, is_of_cell)) time_column_.reset();
  }

  std::string header(const Stream& contents) const override {
    const Stream tuned = with_stretched_axes(stream_.frame_rate, contents);
    std::string line = fields_.empty() ? time_name(has_rate(contents.frame_rate, contents.start_ns)) : "";
    const auto add = [&](const std::string& name) { line.append(line.empty() ? "" : ",") += csv_heading(name); };
    for (std::int64_t i = 0; i < stream_.elements(); ++i) {
      const std::string name = fields_.empty() ? column_name(tuned, i) : fields_[i];
      add(stream_.dtype.is_complex() ? name + "_re" : name);
      if (stream_.dtype.is_complex()) add(name + "_im");
    }
    for (const NameColumn& column : names_) add(column.heading);
    if (has_utc(contents.start_ns)) add("utc");
    return line + '\n';
  }

  bool needs_new_file(const Timebase& before, const Timebase& after) const override {
    return has_frequency_columns(stream_) && (has_new_rate(before, after) || has_new_center(before, after));
  }

 private:
  void append_frame(std::int64_t position, const Timebase& timebase) override {
    if (fields_.empty()) append_number(text_, time_of(position, timebase));
    std::int64_t ns = 0;
    for (std::int64_t i = 0; i < stream_.elements() * stream_.dtype.components(); ++i) {
      if (i > 0 || fields_.empty()) text_ += ',';
      const double value = append_value(false);
      if (time_column_ == i) ns = seconds_later(timebase.start_ns, value);
    }
    for (const NameColumn& column : names_) {
      const std::string* const name = column.text_in(frame_);
      text_.append(",") += name != nullptr ? csv_heading(*name) : "";
    }
    has_utc_ = has_utc(timebase.start_ns);
    if (*has_utc_) text_.append(",").append(ns != 0 ? format_utc(ns) : "");
  }

  /// A live source may find its time only as data comes, so the first event decides.
  bool has_utc(std::int64_t start_ns) const { return has_utc_.value_or(time_column_ && start_ns != 0); }

  std::optional<bool> has_utc_;
};

/// The member of a JSON line that has the texts of each axis, after a comma. It is empty if no axis has texts.
std::string labels_member(const Stream& stream) {
  Meta labels = Meta::object();
  for (int axis = 0; axis < stream.rank(); ++axis) {
    if (!stream.axes[axis].texts.empty()) labels[stream.axis_name(axis)] = stream.axes[axis].texts;
  }
  return labels.empty() ? "" : text(R"(,"labels":)", labels.dump(-1, ' ', false, Meta::error_handler_t::replace));
}

class JsonlWriter final : public TableWriter {
 public:
  explicit JsonlWriter(const Stream& stream) : TableWriter(stream), labels_(labels_member(stream)) {
    for (const std::string& field : fields_) keys_.push_back(text(keys_.empty() ? "{" : ",", json_key(field)));
  }

 private:
  void append_nested(int axis) {
    if (axis == stream_.rank() + (stream_.dtype.is_complex() ? 1 : 0)) {
      append_value(true);
      return;
    }
    for (std::int64_t i = 0; i < (axis < stream_.rank() ? stream_.axes[axis].length : 2); ++i) {
      text_ += i == 0 ? '[' : ',';
      append_nested(axis + 1);
    }
    text_ += ']';
  }

  void append_frame(std::int64_t position, const Timebase& timebase) override {
    std::int64_t ns = 0;
    if (fields_.empty()) {
      text_.append("{\"").append(time_name(has_rate_ == true)).append("\":");
      append_number(text_, time_of(position, timebase));
      text_ += ",\"value\":";
      append_nested(0);
      text_ += labels_;
      ns = timebase.time_ns_of(position);
    }
    for (int column = 0; column < std::ssize(keys_); ++column) {
      text_ += keys_[column];
      const double value = append_value(true);
      if (time_column_ == column) ns = seconds_later(timebase.start_ns, value);
    }
    for (const NameColumn& column : names_) {
      const std::string* const name = column.text_in(frame_);
      text_.append(",").append(json_key(column.heading)) += name != nullptr ? json_text(*name) : "null";
    }
    if (ns != 0) text_.append(R"(,"utc":")").append(format_utc(ns)) += '"';
    text_ += '}';
  }

  std::string labels_;
  std::vector<std::string> keys_;  ///< What goes in front of each column of an event.
};

}  // namespace

std::unique_ptr<FormatWriter> csv_writer(Setup& setup) { return std::make_unique<CsvWriter>(setup.input()); }
std::unique_ptr<FormatWriter> jsonl_writer(Setup& setup) { return std::make_unique<JsonlWriter>(setup.input()); }

}  // namespace millrace
