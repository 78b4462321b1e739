// Files that are uploaded in parts while they are written.
#include <deque>
#include <future>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "store/descriptor.hpp"
#include "store/remote.hpp"

namespace zt {
namespace {

// For the part being filled and those on their way. Larger parts go one at a time.
constexpr std::uint64_t parts_budget = 16U << 20;
constexpr std::uint64_t longest_idle_tail = 4096;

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

 private:
  static constexpr std::size_t most_at_once = 8;

  std::string finish_oldest() {
    std::future<std::string> oldest = std::move(sending_.front());
    sending_.pop_front();
    return oldest.get();
  }

  std::deque<std::future<std::string>> sending_;
  std::uint64_t longest_ = 1;
};

class UploadedFile;

// Only a file's last part may be short, and any file may still grow. So the tails of those that are
// not being written wait on disk.
struct Tails {
  UploadedFile* in_memory = nullptr;
  FileDescriptor scratch;
  std::uint64_t end = 0;
};

class UploadedFile final : public OutputFile {
 public:
  UploadedFile(std::string path, const zt_upload* upload, std::uint64_t length, UploadQueue& queue,
               Tails& tails)
      : path_(std::move(path)),
        upload_(bridge::own(upload)),
        least_(length),
        queue_(queue),
        tails_(tails) {
    require_of_plugin(
        upload_->part_length != nullptr && upload_->send != nullptr && upload_->publish != nullptr,
        "the store's plugin gave an upload that lacks a slot");
  }

  const std::string& path() const override { return path_; }
  bool in_order() const override { return true; }
  std::uint64_t size() const override { return std::max(least_, written_); }

  void set_upper_bound(std::uint64_t length) override {
    if (upload_->set_upper_bound != nullptr) {
      upload_->set_upper_bound(upload_->self, length);
    }
  }

  void write(std::uint64_t offset, ByteSpan bytes) override {
    gap_ = written_ == 0 && !bytes.empty() ? offset : gap_;
    load_tail();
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

  // Without `all`, a file that is shorter than a part is left for publish() or suspend().
  void close(bool all) {
    if (all || written_ < least_ || parts_ > 0) {
      write(size(), {});
    }
    send_head();
    if ((all || parts_ > 0) && !tail_.empty()) {
      send_tail();
    }
  }

  void publish(bool replace) {
    load_tail();
    in_file(path_,
            [&] { bridge::check(upload_->publish(upload_->self, bridge::str(tail_), replace)); });
    std::string().swap(tail_);
  }

  std::string suspend() {
    require_of_plugin(upload_->suspend != nullptr, "the store's plugin cannot suspend an upload");
    zt_value* token = nullptr;
    bridge::check(upload_->suspend(upload_->self, bridge::str(tail_), &token));
    return text_of(bridge::take(token));
  }
  // Another process has sent all its bytes.
  void mark_sent() { written_ = least_; }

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
    filled_ += bytes.size();
    if (filled_ == gap_) {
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

  void load_tail() {
    if (UploadedFile* last = std::exchange(tails_.in_memory, this);
        last != nullptr && last != this) {
      last->spill_tail();
    }
    if (spilled_ > 0) {
      tail_.resize(std::exchange(spilled_, 0));
      tails_.scratch.read_back(spilled_at_, std::as_writable_bytes(std::span(tail_)),
                               scratch_folder());
    }
  }

  void spill_tail() {
    if (tail_.size() > longest_idle_tail) {
      if (!tails_.scratch) {
        tails_.scratch = FileDescriptor::scratch();
      }
      tails_.scratch.write(tails_.end, as_bytes(tail_), scratch_folder());
      spilled_ = std::exchange(tail_, {}).size();
      spilled_at_ = std::exchange(tails_.end, tails_.end + spilled_);
    }
    tail_.shrink_to_fit();
  }

  std::string path_;
  std::shared_ptr<const zt_upload> upload_;
  std::uint64_t least_;
  UploadQueue& queue_;
  Tails& tails_;
  std::uint64_t written_ = 0;
  std::uint64_t parts_ = 0;    // that were sent
  std::string tail_;           // what came after those
  std::uint64_t spilled_ = 0;  // its length while it is on disk
  std::uint64_t spilled_at_ = 0;
  // The bytes before the first write may come later, so the parts that have them wait in `head_`.
  std::uint64_t gap_ = 0;
  std::uint64_t filled_ = 0;
  std::string head_;
};

class UploadStaging final : public Staging {
 public:
  UploadStaging(std::shared_ptr<const RemoteFolder> folder, StagingOptions options)
      : folder_(std::move(folder)), options_(std::move(options)), job_(folder_->job()) {}
  ~UploadStaging() override { job_.interrupted = true; }

  OutputFile& create(std::string_view name, std::uint64_t length) override {
    return add(name, length, folder_->slots().create, length);
  }

  // The file stays an unfinished upload. Its length and the store's token stand for it.
  std::string set_aside() override {
    if (folder_->slots().resume == nullptr) {
      return Staging::set_aside();
    }
    files_.front().close(false);
    queue_.finish_all();
    return fmt::format("{} {}", files_.front().size(), files_.front().suspend());
  }

  OutputFile& adopt(std::string_view name, const std::string& path) override {
    const auto length = parse_number<std::uint64_t>(path.substr(0, path.find(' ')));
    if (!length || folder_->slots().resume == nullptr) {
      return Staging::adopt(name, folder_->path_of(name));
    }
    const std::string token = path.substr(path.find(' ') + 1);
    add(name, *length, folder_->slots().resume, bridge::str(token)).mark_sent();
    return files_.back();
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
    const auto remove = [&](const std::string& name) { folder_->remove(name); };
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
  template <class Slot, class Argument>
  UploadedFile& add(std::string_view name, std::uint64_t length, Slot begin, Argument argument) {
    return in_file(folder_->path_of(name), [&]() -> UploadedFile& {
      const zt_upload* upload = nullptr;
      bridge::check(begin(folder_->slots().self, &job_, bridge::str(folder_->url_of(name)),
                          argument, &upload));
      require_of_plugin(upload != nullptr, "the store's plugin gave no upload");
      names_.emplace_back(name);
      return files_.emplace_back(folder_->path_of(name), upload, length, queue_, tails_);
    });
  }

  std::shared_ptr<const RemoteFolder> folder_;
  StagingOptions options_;
  InterruptibleJob job_;
  std::vector<std::string> names_;
  std::deque<UploadedFile> files_;
  Tails tails_;
  UploadQueue queue_;  // last, so that its calls end before their uploads are released
};

}  // namespace

std::unique_ptr<Staging> RemoteFolder::stage(const StagingOptions& options) const {
  require(slots_.create != nullptr);
  return std::make_unique<UploadStaging>(shared_from_this(), options);
}

}  // namespace zt
