// Keeps a store usable in the child of a fork(). The host reads ahead on threads of its own, so a
// program that forks cannot know that no request is on its way.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace zt::web {

// A fork waits while any thread holds this; many may at once. It is for calls into libcurl and
// OpenSSL, whose own locks would stay taken in the child. Take no other lock meanwhile.
class ForkDelay {
 public:
  static ForkDelay& shared() {
    static ForkDelay delay;
    return delay;
  }

  void lock() {
    const std::scoped_lock lock(mutex_);
    ++holders_;
  }
  void unlock() { --holders_; }

 private:
  friend std::mutex& state_mutex();

  ForkDelay() {
    const auto after = [] { shared().mutex_.unlock(); };
    pthread_atfork([] { shared().before_fork(); }, after, after);
  }
  void before_fork() {
    mutex_.lock();
    while (holders_ > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  std::mutex mutex_;
  std::atomic<int> holders_ = 0;
};

// For brief work on what requests share. It is held across a fork, so the child finds that whole.
inline std::mutex& state_mutex() { return ForkDelay::shared().mutex_; }

// One that is held while a server or a program is waited for. In the child of a fork it is free.
class RequestMutex {
 public:
  void lock() {
    for (const pid_t self = getpid(); holder_.exchange(self) == self;) {
      holder_.wait(self);
    }
  }
  void unlock() {
    holder_ = 0;
    holder_.notify_all();
  }

 private:
  std::atomic<pid_t> holder_ = 0;
};

}  // namespace zt::web
