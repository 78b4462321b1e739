#include "call.hpp"

#include <future>

#include "values.hpp"

namespace zt::python {
namespace {

constexpr std::chrono::milliseconds poll_interval(20);

std::vector<std::string> to_texts(const nb::list& list) {
  std::vector<std::string> texts;
  for (const nb::handle item : list) {
    texts.push_back(to_text(item));
  }
  return texts;
}

bool ends_soon(const std::future<void>& work) {
  const nb::gil_scoped_release released;
  return work.wait_for(poll_interval) == std::future_status::ready;
}

}  // namespace

void run_interruptibly(std::atomic<bool>& stop, const std::function<void()>& work) {
  std::future<void> running = std::async(std::launch::async, work);
  std::exception_ptr raised;
  while (!ends_soon(running)) {
    if (!raised && PyErr_CheckSignals() != 0) {
      raised = std::make_exception_ptr(nb::python_error());
      stop = true;
    }
  }
  if (raised) {
    std::rethrow_exception(raised);
  }
  running.get();
}

Call::Call(const nb::list& words, const nb::list& plugin_folders, nb::object progress)
    : plugin_folders_(to_texts(plugin_folders)),
      progress_(std::move(progress)),
      arguments_(cli::parse_arguments(to_texts(words))) {
  request_.emplace(arguments_, *this);
}

void Call::run(const std::function<void()>& work) {
  try {
    run_interruptibly(stop_, work);
  } catch (const Error&) {
    if (!raised_) {
      throw;
    }
  }
  if (raised_) {
    std::rethrow_exception(std::exchange(raised_, nullptr));
  }
  issue_warnings();
}

void Call::run_briefly(const std::function<void()>& work) {
  {
    const nb::gil_scoped_release released;
    work();
  }
  issue_warnings();
}

void Call::call_back(const std::function<void()>& callback) {
  if (!stop_) {
    const nb::gil_scoped_acquire acquired;
    try {
      callback();
      return;
    } catch (const nb::python_error&) {
      raised_ = raised_ ? raised_ : std::current_exception();
      stop_ = true;
    }
  }
  throw Error(ErrorKind::Cancelled, "interrupted");
}

void Call::issue_warnings() {
  const std::vector<std::string> all = warnings();
  while (issued_ < all.size()) {
    nb::module_::import_("ztconvert._errors").attr("warn")(to_str(printable(all[issued_++])));
  }
}

void Call::warn(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  warnings_.emplace_back(message);
}

std::vector<std::string> Call::warnings() {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

void Call::show(const Progress& progress) {
  if (progress_.is_none()) {
    return;
  }
  const auto now = std::chrono::steady_clock::now();
  if (now >= next_progress_ || progress.done == progress.total) {
    next_progress_ = now + poll_interval;
    call_back([&] { progress_(progress.done, progress.total); });
  }
}

}  // namespace zt::python
