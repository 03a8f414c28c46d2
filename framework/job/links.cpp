#include "job/links.hpp"

#include <millrace/stage/adapter.hpp>

#include "job/merge.hpp"
#include "job/packing.hpp"
#include "job/sent_marks.hpp"
#include "job/spool.hpp"
#include "plan/splitting.hpp"

namespace millrace {
namespace {

/// After a failure, a link drains as long as its other end answers within this.
constexpr std::chrono::seconds grace{3};
/// As an ask: no more frames are wanted.
constexpr std::int64_t enough = 0;

struct Described {
  mr_stream stream;
  double lag;
  Pace pace;
};

struct Head {
  std::int64_t frames = 0;
  bool is_last = false;  ///< It then has no frames, and comes unasked.
  bool is_broken = false;
  std::int64_t position = 0;      ///< As the sender counts.
  std::vector<SentMark> marks{};  ///< On these frames, and perhaps later ones.
};
auto fields(Head& head) { return std::tie(head.frames, head.is_last, head.is_broken, head.position, head.marks); }

class LinkEnd {
 public:
  explicit LinkEnd(const Links::End& end) : job_(end.job), link_(*end.link) {}

 protected:
  int ask_tag() const { return Job::first_link + 3 * link_.number; }
  int head_tag() const { return ask_tag() + 1; }
  int data_tag() const { return ask_tag() + 2; }

  Job& job_;
  Link& link_;
  Host host_;
  Stream stream_;
};

class Sender : LinkEnd {
 public:
  using LinkEnd::LinkEnd;

  void describe(Description& stage) { stage.sink(); }

  void configure(Setup& setup) {
    host_ = setup;
    stream_ = setup.input();
    setup.ticks();
    Described described{{}, link_.lag, link_.pace};
    described.stream.size = MR_STREAM_SIZE;
    detail::to_abi(stream_, described.stream);
    if (job_.seat().rank == link_.senders[0]) job_.post(link_.receiver, head_tag(), packed(described));
  }

  void start(Start& start) {
    dropped_ = start.counter("frames_dropped", "the other rank took no more frames");
    // The receiver takes the ranks in turn, and they must not wait for that.
    if (link_.senders.size() > 1) spool_ = std::make_unique<Spool>();
    if (spool_) piece_.resize(start.max_frames() * stream_.frame_bytes());
  }

  void process(CpuBlock block) {
    const std::int64_t frame_bytes = stream_.frame_bytes();
    std::span<const char> data = block.in<char>();
    if (!next_ && !data.empty()) next_ = block.input().position;
    keep_marks(block.marks(), stream_.shape(), head_.marks);
    if (spool_) {
      spool_->push(std::exchange(data, {}));
      while (spool_->size() > 0 && is_asked(block.last())) {
        const std::span piece(piece_.data(), std::min({room_ * frame_bytes, spool_->size(), std::ssize(piece_)}));
        spool_->pop(piece);
        give(piece);
      }
    }
    while (!data.empty() && is_asked(true))
      data = data.subspan(give(data.first(std::min(room_ * frame_bytes, std::ssize(data)))));
    is_asked(false);
    if (!is_closed_ && !block.last()) return;
    dropped_.add((std::ssize(data) + (spool_ ? spool_->size() : 0)) / frame_bytes);
    job_.post(link_.receiver, head_tag(), packed(Head{0, true, link_.is_broken || is_closed_}));
    block.end();
  }

 private:
  /// False if the receiver wants no more, or has not asked yet and `waits` is false.
  bool is_asked(bool waits) {
    const auto has_word = [&] {
      while (const auto ask = job_.poll(link_.receiver, ask_tag())) {
        room_ = unpacked<std::int64_t>(*ask);
        is_closed_ |= room_ == enough;
      }
      // If a stage there has stalled, that rank names it.
      host_.alive();
      return room_ > 0 || is_closed_;
    };
    waits ? job_.await(has_word, grace) : void(has_word());
    return room_ > 0;
  }

  std::size_t give(std::span<const char> frames) {
    room_ = 0;
    head_.frames = std::ssize(frames) / stream_.frame_bytes();
    head_.position = std::exchange(*next_, *next_ + head_.frames);
    job_.post(link_.receiver, head_tag(), packed(std::exchange(head_, {})));
    job_.send(link_.receiver, data_tag(), frames.data(), std::ssize(frames), grace);
    host_.alive();
    return frames.size();
  }

  Counter dropped_;
  Head head_;
  std::optional<std::int64_t> next_;  ///< The frame to give next.
  std::int64_t room_ = 0;
  bool is_closed_ = false;
  std::unique_ptr<Spool> spool_;
  std::vector<char> piece_;
};

class Receiver : LinkEnd {
 public:
  using LinkEnd::LinkEnd;

  void describe(Description& stage) { stage.source(); }

  void configure(Setup& setup) {
    host_ = setup;
    const auto described = unpacked<Described>(job_.take(link_.senders[0], head_tag()));
    link_.lag = described.lag;
    link_.pace = described.pace;
    stream_ = detail::from_abi(described.stream);
    if (!stream_.is_live) setup.repeatable();
    setup.output(stream_);
  }

  void start(Start& start) {
    dropped_ = start.counter("frames_dropped", "frames came after the stages that read them had ended");
    if (link_.merge == MR_MERGE_SUM && !stream_.dtype.is_float())
      clipped_ = start.counter("clipped", "values were outside the type's range and were saturated");
  }

  void cancel() { is_unwanted_ = true; }

  void process(CpuBlock block) {
    if (block.last()) cancel();
    const std::span<char> room = block.out<char>();
    if (link_.merge != MR_MERGE_NONE) return merge(block, room.first(stream_.frame_bytes()));
    std::int64_t frames = 0;
    while (frames == 0 && turn_ < link_.senders.size()) {
      const Head head = take(room);
      frames = head.frames;
      for (const SentMark& mark : head.marks) post_mark(host_, mark, block.output().position - head.position);
    }
    block.produced(frames);
    if (turn_ == link_.senders.size()) block.end();
  }

 private:
  /// From the sender whose turn it is. Returns what to pass on.
  Head take(std::span<char> room) {
    const int sender = link_.senders[turn_];
    const auto ask = [&](std::int64_t frames) { job_.post(sender, ask_tag(), packed(frames)); };
    bool has_asked = false;
    std::optional<std::string> message;
    job_.await(
        [&] {
          // What follows a part that broke off has no place in the stream.
          const bool wants = !is_unwanted_ && !link_.is_broken;
          if (wants && !std::exchange(has_asked, true)) ask(std::ssize(room) / stream_.frame_bytes());
          if (!wants && !std::exchange(has_closed_, true)) ask(enough);
          return (message = job_.poll(sender, head_tag())).has_value();
        },
        grace);
    auto head = unpacked<Head>(*message);
    job_.receive(sender, data_tag(), room.data(), head.frames * stream_.frame_bytes(), grace);
    if (head.is_last) {
      if (head.is_broken) link_.is_broken = true;
      has_closed_ = false;
      ++turn_;
    }
    // A stopped source has no block after this one, so the rest of the link is closed in it.
    if (!is_unwanted_) return head;
    dropped_.add(head.frames);
    return {};
  }

  void merge(const CpuBlock& block, std::span<char> result) {
    std::vector<Partial> partials;
    const auto ranks = static_cast<int>(link_.senders.size());
    while (turn_ < link_.senders.size()) {
      const auto rank = static_cast<int>(turn_);
      const std::int64_t weight =
          share_start(link_.merged_frames, rank + 1, ranks) - share_start(link_.merged_frames, rank, ranks);
      const Head head = take(result);
      if (head.frames == 0) continue;
      Partial& partial = partials.emplace_back(Partial{{result.begin(), result.end()}, weight});
      for (const SentMark& mark : head.marks) {
        if (mark.kind == MR_MARK_GAP) partial.gap = mark.shares;
        if (mark.kind == MR_MARK_CAPTURE && partials.size() == 1) post_mark(host_, mark, 0);
      }
    }
    block.end();
    if (partials.empty() || link_.is_broken || is_unwanted_) return;
    if (const std::int64_t clipped = merge_partials(link_.merge, stream_, partials, result); clipped > 0)
      clipped_.add(clipped);
    if (const std::optional<Shares> gap = merge_gaps(link_.merge, stream_.shape(), partials))
      host_.mark_shares(0, 1, *gap);
    block.produced(1);
  }

  Counter dropped_;
  Counter clipped_;
  std::atomic<bool> is_unwanted_ = false;
  std::size_t turn_ = 0;
  bool has_closed_ = false;
};

template <class T>
detail::Adapter<T>* make(void* end) {
  return new detail::Adapter<T>{T(*static_cast<Links::End*>(end))};
}

template <class T>
mr_stage_type type_of(const char* name, Links::End& end) {
  using Adapter = detail::Adapter<T>;
  mr_stage_type type = Adapter::callbacks(name);
  type.data = &end;
  type.create = Adapter::template create<make<T>>;
  return type;
}

}  // namespace

const mr_stage_type* Links::stage_type(const std::shared_ptr<Link>& link, bool sends) {
  End& end = ends_.emplace_back(End{job_, link});
  return &types_.emplace_back(sends ? type_of<Sender>("mpi_send", end) : type_of<Receiver>("mpi_receive", end));
}

}  // namespace millrace
