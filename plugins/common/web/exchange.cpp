#include "common/web/exchange.hpp"

#include <absl/strings/ascii.h>

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <tuple>

#include "common/web/fork.hpp"

namespace zt::web {
namespace {

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

constexpr std::size_t longest_document = 16U << 20;
constexpr std::size_t longest_complaint = 64U << 10;
constexpr std::size_t most_headers = 1000;
constexpr curl_off_t least_progress = 1024;  // so that a trickle counts as a stall
// A burst of connections overflows a small server's queue, and TCP then waits a second.
constexpr std::chrono::milliseconds connection_gap{2};
constexpr auto longest_credit = 2 * connection_gap;  // so that four may go together
constexpr long buffer_length = 64L << 10;

constexpr std::array passing_statuses = {408L, 429L, 500L, 502L, 503L, 504L};
constexpr std::array passing_codes = {
    CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
    CURLE_PARTIAL_FILE,          CURLE_OPERATION_TIMEDOUT,   CURLE_SSL_CONNECT_ERROR,
    CURLE_GOT_NOTHING,           CURLE_SEND_ERROR,           CURLE_RECV_ERROR,
    CURLE_SEND_FAIL_REWIND,      CURLE_ABORTED_BY_CALLBACK};

// Idle handles, kept for their open connections. Files and jobs come and go faster than those.
class HandlePool {
 public:
  static HandlePool& shared() {
    static HandlePool pool;
    return pool;
  }

  Handle take() {
    std::unique_lock lock(state_mutex());
    while (idle_.empty() && Clock::now() < next_fresh_) {
      lock.unlock();
      std::this_thread::sleep_for(connection_gap);
      lock.lock();
    }
    if (idle_.empty()) {
      next_fresh_ = std::max(next_fresh_ + connection_gap, Clock::now() - longest_credit);
      Handle fresh(curl_easy_init(), curl_easy_cleanup);
      return fresh ? std::move(fresh) : throw std::bad_alloc();
    }
    Handle handle = std::move(idle_.back());
    idle_.pop_back();
    return handle;
  }
  void give_back(Handle handle) {
    const std::scoped_lock lock(state_mutex());
    idle_.push_back(std::move(handle));
  }

 private:
  HandlePool() {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    pthread_atfork(nullptr, nullptr, [] { shared().disown(); });
  }

  // In the child of a fork, even closing a connection would write to the parent's.
  void disown() {
    for (Handle& handle : idle_) {
      std::ignore = handle.release();
    }
    idle_.clear();
  }

  std::vector<Handle> idle_;
  Clock::time_point next_fresh_;
};

HeaderList list_headers(Headers headers) {
  // An empty value keeps libcurl from adding its own.
  headers.insert({{"accept-encoding", "identity"}, {"content-type", ""}, {"expect", ""}});
  HeaderList list(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (value.find_first_of("\r\n") != std::string::npos) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the ", name,
                " header would have a line break in it; check the variable that it comes from");
    }
    const std::string line = sdk::concat(name, value.empty() ? ":" : ": ", value);
    curl_slist* const longer = curl_slist_append(list.get(), line.c_str());
    if (longer == nullptr) {
      throw std::bad_alloc();
    }
    if (!list) {
      list.reset(longer);
    }
  }
  return list;
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

class Transfer {
 public:
  Transfer(const sdk::Job& job, const Transport& transport, const Request& request, CURL* handle)
      : job_(job),
        request_(request),
        timeout_(transport.timeout * request.patience),
        handle_(handle) {
    set_request();
    set_trust(transport.ca_bundle);
    set_callbacks();
  }

  Response run() {
    CURLcode code = curl_easy_perform(handle_);
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    if (code == CURLE_OK && is_cut_short()) {
      code = CURLE_PARTIAL_FILE;
    }
    if (code == CURLE_OK || response_.overflowed) {
      response_.status = info(CURLINFO_RESPONSE_CODE);
      response_.passing = std::ranges::count(passing_statuses, response_.status) > 0;
    } else {
      // libcurl's fuller message can quote the URL.
      response_.fault =
          code == CURLE_ABORTED_BY_CALLBACK ? "it stalled and timed out" : curl_easy_strerror(code);
      response_.status = 0;
      response_.passing = std::ranges::count(passing_codes, code) > 0 &&
                          !(request_.resumes && response_.received > 0);
      response_.sent = info(CURLINFO_REQUEST_SIZE) > 0;
    }
    return std::move(response_);
  }

 private:
  template <class Setting>
  void set(CURLoption option, Setting value) {
    curl_easy_setopt(handle_, option, value);
  }
  long info(CURLINFO what) const {
    long value = 0;
    curl_easy_getinfo(handle_, what, &value);
    return value;
  }

  // libcurl takes a dropped connection for the end of the headers, or of a body of no stated
  // length.
  bool is_cut_short() const {
    const ContentRange range = response_.content_range();
    return !has_headers_ || (info(CURLINFO_RESPONSE_CODE) == 206 && request_.take &&
                             response_.received < range.end - range.begin);
  }

  void set_request() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_PROXY, request_.direct ? "" : nullptr);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "ztconvert/" ZT_VERSION);
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, buffer_length);
    set(CURLOPT_FRESH_CONNECT, request_.at_most_once ? 1L : 0L);
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    set(CURLOPT_NOBODY, request_.method == "HEAD" ? 1L : 0L);
    if (request_.method == "PUT" || request_.method == "POST") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.empty() ? "" : sdk::as_text(request_.body).data());
    }
  }

  // Each connection would parse the system's whole bundle, where its folder is read on demand.
  void set_trust(const std::string& bundle) {
    if (!bundle.empty()) {
      set(CURLOPT_CAINFO, bundle.c_str());
    } else if (curl_version_info(CURLVERSION_NOW)->capath != nullptr) {
      set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
    }
  }

  void set_callbacks() {
    set(CURLOPT_HEADERFUNCTION, &on_bytes<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_WRITEFUNCTION, &on_bytes<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_XFERINFOFUNCTION, &on_progress);
    set(CURLOPT_XFERINFODATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
  }

  // No exception may pass through libcurl. It holds no lock during a callback, so a fork may come.
  template <class Step>
  bool attempt(const Step& step) noexcept {
    bool goes_on = false;
    ForkDelay::shared().unlock();
    try {
      goes_on = step();
    } catch (...) {
      thrown_ = std::current_exception();
    }
    ForkDelay::shared().lock();
    return goes_on;
  }
  template <bool (Transfer::*Take)(std::string_view)>
  static std::size_t on_bytes(char* data, std::size_t /*one*/, std::size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    return transfer.attempt([&] { return (transfer.*Take)({data, count}); }) ? count : 0;
  }
  static int on_progress(void* self, curl_off_t /*total*/, curl_off_t down, curl_off_t /*total*/,
                         curl_off_t up) {
    auto& transfer = *static_cast<Transfer*>(self);
    return transfer.attempt([&] { return transfer.is_alive(down + up); }) ? 0 : 1;
  }

  bool take_header(std::string_view line) {
    has_headers_ = trim(line).empty() || (has_headers_ && !line.starts_with("HTTP/"));
    if (line.starts_with("HTTP/")) {
      response_.headers.clear();
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string name(line.substr(0, colon));
      absl::AsciiStrToLower(&name);
      response_.headers[name] = trim(line.substr(colon + 1));
    }
    return response_.headers.size() <= most_headers;
  }

  bool take_body(std::string_view bytes) {
    response_.status = info(CURLINFO_RESPONSE_CODE);
    const bool success = response_.status / 100 == 2;
    if (success && request_.take) {
      const Clock::time_point start = Clock::now();
      response_.overflowed = !request_.take(response_, sdk::as_bytes(bytes));
      response_.received += response_.overflowed ? 0 : bytes.size();
      moved_at_ += Clock::now() - start;
    } else {
      response_.body += bytes;
      response_.overflowed =
          response_.body.size() > (success ? longest_document : longest_complaint);
    }
    return !response_.overflowed;
  }

  bool is_alive(curl_off_t moved) {
    if (request_.cancellable) {
      job_.check_cancelled();
    }
    if (moved - moved_ >= least_progress) {
      moved_ = moved;
      moved_at_ = Clock::now();
    }
    return Clock::now() - moved_at_ < timeout_;
  }

  const sdk::Job& job_;
  const Request& request_;
  Seconds timeout_;
  CURL* handle_;
  HeaderList headers_ = list_headers(request_.headers);
  Response response_;
  bool has_headers_ = false;  // all of them
  std::exception_ptr thrown_;
  curl_off_t moved_ = 0;
  Clock::time_point moved_at_ = Clock::now();
};

}  // namespace

Response exchange(const sdk::Job& job, const Transport& transport, const Request& request) {
  std::unique_lock delay(ForkDelay::shared(), std::defer_lock);
  Handle handle = HandlePool::shared().take();
  delay.lock();
  Response response = Transfer(job, transport, request, handle.get()).run();
  curl_easy_reset(handle.get());
  delay.unlock();
  HandlePool::shared().give_back(std::move(handle));
  return response;
}

}  // namespace zt::web
