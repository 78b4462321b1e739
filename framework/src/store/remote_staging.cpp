// Files that are uploaded in parts while they are written.
#include <deque>
#include <future>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/descriptor.hpp"
#include "store/remote.hpp"

namespace zt {
namespace {

// For the part being filled and those on their way. Larger parts go one at a time.
constexpr std::uint64_t parts_budget = 16U << 20;
constexpr std::uint64_t longest_idle_tail = 4096;

// What the files of one staging share.
class UploadQueue {
 public:
  // Gives back a buffer that is no longer needed, or an empty one, once memory allows another part.
  std::string send(std::string part, std::function<void(std::string_view)> deliver) {
    longest_ = std::max<std::uint64_t>(longest_, part.capacity());
    sending_.push_back(std::async(std::launch::async,
                                  [bytes = std::move(part), call = std::move(deliver)]() mutable {
                                    call(bytes);
                                    return std::move(bytes);
                                  }));
    std::string spare;
    while (sending_.size() + 1 >
           std::clamp<std::uint64_t>(parts_budget / longest_, 1, most_at_once)) {
      spare = finish_oldest();
    }
    spare.clear();
    return spare;
  }
  void finish_all() {
    while (!sending_.empty()) {
      finish_oldest();
    }
  }

  // Only a file's last part may be short, and any file may still grow. So the tails of those that
  // are not being written wait on disk. Gives the offset for fetch().
  std::uint64_t spill(std::string_view tail) {
    if (!scratch_) {
      scratch_ = FileDescriptor::scratch();
    }
    scratch_.write(spilled_, as_bytes(tail), scratch_folder());
    return std::exchange(spilled_, spilled_ + tail.size());
  }
  void fetch(std::uint64_t offset, std::string& tail) const {
    scratch_.read_back(offset, std::as_writable_bytes(std::span(tail)), scratch_folder());
  }

 private:
  static constexpr std::size_t most_at_once = 8;

  std::string finish_oldest() {
    std::future<std::string> oldest = std::move(sending_.front());
    sending_.pop_front();
    return oldest.get();
  }

  std::deque<std::future<std::string>> sending_;
  std::uint64_t longest_ = 1;
  FileDescriptor scratch_;
  std::uint64_t spilled_ = 0;
};

class UploadedFile final : public OutputFile {
 public:
  // `current` is the one file of the staging whose tail is in memory.
  UploadedFile(std::string path, const zt_upload* upload, std::uint64_t length, UploadQueue& queue,
               UploadedFile*& current)
      : path_(std::move(path)),
        upload_(bridge::own(upload)),
        least_(length),
        queue_(queue),
        current_(current) {
    require_of_plugin(
        upload_->part_length != nullptr && upload_->send != nullptr && upload_->publish != nullptr,
        "the store's plugin gave an upload that lacks a slot");
  }

  const std::string& path() const override { return path_; }
  bool in_order() const override { return true; }
  std::uint64_t length() const override { return std::max(least_, written_); }

  void set_upper_bound(std::uint64_t length) override {
    if (upload_->set_upper_bound != nullptr) {
      upload_->set_upper_bound(upload_->self, length);
    }
  }

  void write(std::uint64_t offset, ByteSpan bytes) override {
    gap_ = written_ == 0 && !bytes.empty() ? offset : gap_;
    resume();
    if (written_ > 0 && within(offset, bytes.size(), gap_)) {
      fill_gap(offset, as_text(bytes));
      return;
    }
    if (offset < written_) {
      throw Error(ErrorKind::Unsupported, "it can only be written from front to back")
          .in_file(path_);
    }
    append(offset - written_, nullptr);
    append(bytes.size(), as_text(bytes).data());
  }

  // Without `all`, a file that is shorter than a part is left for publish().
  void close(bool all) {
    if (all || written_ < least_ || parts_ > 0) {
      write(length(), {});
    }
    send_head();
    if ((all || parts_ > 0) && !tail_.empty()) {
      send_tail();
    }
  }

  void publish(bool replace) {
    resume();
    in_file(path_,
            [&] { bridge::check(upload_->publish(upload_->self, bridge::str(tail_), replace)); });
    std::string().swap(tail_);
  }

 private:
  // Zeros if `bytes` is null.
  void append(std::uint64_t count, const char* bytes) {
    for (std::uint64_t done = 0; done < count;) {
      const std::uint64_t full = upload_->part_length(upload_->self, parts_);
      require_of_plugin(full > tail_.size(), "the store's plugin asked for a part of no length");
      const std::uint64_t step = std::min(count - done, full - tail_.size());
      if (tail_.size() + step > std::max<std::uint64_t>(longest_idle_tail, tail_.capacity())) {
        tail_.reserve(full);
      }
      bytes != nullptr ? tail_.append(bytes + done, step) : tail_.append(step, '\0');
      done += step;
      written_ += step;
      if (tail_.size() == full) {
        send_tail();
      }
    }
  }

  void fill_gap(std::uint64_t offset, std::string_view bytes) {
    for (const char byte : bytes) {
      (offset < head_.size() ? head_[offset] : tail_.at(offset - head_.size())) = byte;
      ++offset;
    }
    if ((filled_ += bytes.size()) == gap_) {
      send_head();
    }
  }

  void send_head() {
    for (std::uint64_t index = 0, at = 0; at < head_.size(); ++index) {
      const std::uint64_t length = upload_->part_length(upload_->self, index);
      send(index, head_.substr(std::exchange(at, at + length), length));
    }
    std::string().swap(head_);
    gap_ = 0;
  }

  void send_tail() {
    if (head_.size() < gap_) {
      head_ += std::exchange(tail_, {});
    } else {
      tail_ = send(parts_, std::move(tail_));
    }
    ++parts_;
  }

  std::string send(std::uint64_t index, std::string bytes) {
    return queue_.send(std::move(bytes), [this, index](std::string_view part) {
      in_file(path_,
              [&] { bridge::check(upload_->send(upload_->self, index, bridge::str(part))); });
    });
  }

  void resume() {
    if (UploadedFile* last = std::exchange(current_, this); last != nullptr && last != this) {
      last->suspend();
    }
    if (const auto place = std::exchange(spilled_, std::nullopt)) {
      tail_.resize(place->length);
      queue_.fetch(place->offset, tail_);
    }
  }

  void suspend() {
    if (tail_.size() > longest_idle_tail) {
      spilled_ = {queue_.spill(tail_), tail_.size()};
      tail_.clear();
    }
    tail_.shrink_to_fit();
  }

  struct Spilled {
    std::uint64_t offset;
    std::uint64_t length;
  };

  std::string path_;
  std::shared_ptr<const zt_upload> upload_;
  std::uint64_t least_;
  UploadQueue& queue_;
  UploadedFile*& current_;
  std::uint64_t written_ = 0;
  std::uint64_t parts_ = 0;  // that were sent
  std::string tail_;         // what came after those
  std::optional<Spilled> spilled_;
  // The bytes before the first write may come later, so the parts that have them wait in `head_`.
  std::uint64_t gap_ = 0;
  std::uint64_t filled_ = 0;
  std::string head_;
};

class UploadStaging final : public Staging {
 public:
  UploadStaging(std::shared_ptr<const RemoteRoot> root, StagingOptions options)
      : root_(std::move(root)), options_(std::move(options)), job_(root_->job()) {}
  ~UploadStaging() override { job_.interrupted = true; }

  OutputFile& create(std::string_view name, std::uint64_t length) override {
    const zt_store& store = root_->slots();
    return in_file(root_->path_of(name), [&]() -> OutputFile& {
      const zt_upload* upload = nullptr;
      bridge::check(
          store.create(store.self, &job_, bridge::str(root_->url_of(name)), length, &upload));
      require_of_plugin(upload != nullptr, "the store's plugin gave no upload");
      names_.emplace_back(name);
      return files_.emplace_back(root_->path_of(name), upload, length, queue_, current_);
    });
  }

  // There is no rename. So that no name ever opens a mixture, a set's bytes are all sent, then the
  // old weights go, the root first, and then the new files appear, the root last.
  void publish(const Check& check) override {
    const bool replaces_set = options_.replace && files_.size() > 1;
    for (UploadedFile& file : files_) {
      file.close(replaces_set);
    }
    queue_.finish_all();
    const std::vector<std::string> old = check ? check() : std::vector<std::string>();
    const auto remove = [&](const std::string& name) { root_->remove(name); };
    if (replaces_set) {
      std::ranges::for_each(std::span(names_).first(options_.weight_files), remove);
      std::ranges::for_each(old, remove);
    }
    for (std::size_t left = files_.size(); left > 0; --left) {
      try {
        files_[left - 1].publish(options_.replace);
      } catch (...) {
        // What replaced an older file stays, since that one cannot be brought back.
        for (const std::string& name :
             std::span(names_).subspan(options_.replace ? names_.size() : left)) {
          bridge::error_api.release(bridge::guard([&] { remove(name); }));
        }
        throw;
      }
    }
    if (!replaces_set) {
      std::ranges::for_each(old, remove);
    }
  }

 private:
  std::shared_ptr<const RemoteRoot> root_;
  StagingOptions options_;
  InterruptibleJob job_;
  std::vector<std::string> names_;
  std::deque<UploadedFile> files_;
  UploadedFile* current_ = nullptr;
  UploadQueue queue_;  // last, so that its calls end before their uploads are released
};

}  // namespace

std::unique_ptr<Staging> stage_uploads(std::shared_ptr<const RemoteRoot> root,
                                       const StagingOptions& options) {
  return std::make_unique<UploadStaging>(std::move(root), options);
}

}  // namespace zt
