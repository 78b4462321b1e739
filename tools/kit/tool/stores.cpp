// The checks of a store, on the files and in the folders that the vendor names by URL.
#include <random>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "bridge/services.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/fenced.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "kit/tool/steps.hpp"
#include "store/url.hpp"

namespace zt::kit {
namespace {

using bridge::str;
using Object = std::shared_ptr<const zt_object>;
using Upload = std::shared_ptr<const zt_upload>;

constexpr std::uint64_t longest_read = 1U << 20;
constexpr std::uint64_t longest_part = 64U << 20;

// Calls a store's slots on names in one folder, and removes what it wrote there.
class Client {
 public:
  Client(const zt_store& store, const zt_job& job, std::string folder, std::string_view query)
      : store_(store), job_(job), folder_(std::move(folder)), query_(query) {}
  ~Client() {
    for (const std::string& name : written_) {
      if (store_.remove != nullptr) {
        bridge::error_api.release(store_.remove(store_.self, &job_, str(url_of(name))));
      }
    }
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  const zt_store& slots() const { return store_; }

  std::string url_of(const std::string& name) const {
    return folder_ + percent_encode(name) + query_;
  }

  Object open_url(const std::string& url, MutableByteSpan head) const {
    const zt_object* object = nullptr;
    bridge::check(store_.open(store_.self, &job_, str(url), head.data(), head.size(), &object));
    if (object == nullptr || bridge::read_struct(object).read == nullptr) {
      finding("`open` gave no object, or one without `read`");
    }
    return bridge::own(object);
  }
  Object open(const std::string& name) const {
    return open_url(url_of(name), Fenced(1, {}).bytes());
  }

  std::string pin(const std::string& url) const {
    zt_value* out = nullptr;
    bridge::check(store_.pin(store_.self, &job_, str(url), &out));
    const std::string pinned = text_of(bridge::take(out));
    return pinned.empty() ? url : pinned;
  }

  bool exists(const std::string& name) const {
    return !catch_error(ErrorKind::NotFound, [&] { open(name); });
  }

  zt_put_result put(const std::string& name, std::string_view bytes,
                    zt_put_condition condition = ZT_PUT_ALWAYS, std::string_view version = {}) {
    zt_put_result result = ZT_PUT_UNKNOWN;
    written_.insert(name);
    bridge::check(store_.put(store_.self, &job_, str(url_of(name)), str(bytes), condition,
                             str(version), &result));
    return result;
  }

  Upload create(const std::string& name) {
    const zt_upload* given = nullptr;
    written_.insert(name);
    bridge::check(store_.create(store_.self, &job_, str(url_of(name)), 0, &given));
    Upload upload = given != nullptr ? bridge::own(given) : nullptr;
    if (!upload || upload->part_length == nullptr || upload->send == nullptr ||
        upload->publish == nullptr) {
      finding("`create` gave no upload, or one that lacks a slot");
    }
    return upload;
  }

  // Ends `upload`, and takes it over as another process would.
  Upload resume(const std::string& name, Upload upload, std::string_view whole) const {
    if (upload->suspend == nullptr) {
      finding("the store has `resume`, but its upload lacks `suspend`");
    }
    zt_value* out = nullptr;
    bridge::check(upload->suspend(upload->self, str(whole), &out));
    const std::string token = text_of(bridge::take(out));
    upload = nullptr;
    const zt_upload* given = nullptr;
    bridge::check(store_.resume(store_.self, &job_, str(url_of(name)), str(token), &given));
    if (given == nullptr || bridge::read_struct(given).publish == nullptr) {
      finding("`resume` gave no upload, or one without `publish`");
    }
    return bridge::own(given);
  }

  // By whichever slot there is. `bytes` is shorter than a part, or is sent in parts.
  void write(const std::string& name, std::string_view bytes) {
    if (store_.put != nullptr) {
      put(name, bytes);
    } else {
      const Upload upload = create(name);
      publish(*upload, send(*upload, bytes), true);
    }
  }

  // The last part first. Gives what `publish` takes.
  static std::string_view send(const zt_upload& upload, std::string_view bytes) {
    if (bytes.size() < upload.part_length(upload.self, 0)) {
      return bytes;
    }
    std::vector<std::string_view> parts;
    for (; !bytes.empty(); bytes.remove_prefix(parts.back().size())) {
      parts.push_back(bytes.substr(
          0, std::max<std::uint64_t>(upload.part_length(upload.self, parts.size()), 1)));
    }
    for (std::size_t i = parts.size(); i-- > 0;) {
      bridge::check(upload.send(upload.self, i, str(parts[i])));
    }
    return {};
  }
  static void publish(const zt_upload& upload, std::string_view whole, bool replace) {
    bridge::check(upload.publish(upload.self, str(whole), replace));
  }

  std::vector<std::string> list(const std::string& name) const {
    zt_value* out = nullptr;
    bridge::check(store_.list(store_.self, &job_, str(url_of(name)), &out));
    std::vector<std::string> names = texts_of(bridge::take(out));
    std::ranges::sort(names);
    return names;
  }

  Value list_details(const std::string& name) const {
    zt_value* out = nullptr;
    bridge::check(store_.list_details(store_.self, &job_, str(url_of(name)), &out));
    return bridge::take(out);
  }

  void remove(const std::string& name) const {
    bridge::check(store_.remove(store_.self, &job_, str(url_of(name))));
  }

 private:
  zt_store store_;
  const zt_job& job_;
  std::string folder_;
  std::string query_;
  std::set<std::string> written_;
};

std::string read(const zt_object& object, std::uint64_t offset, std::size_t length) {
  const Fenced buffer(length, std::byte{0xa5});
  if (length != 0) {
    bridge::check(object.read(object.self, offset, buffer.bytes().data(), length));
  }
  return std::string(as_text(buffer.bytes()));
}

std::string streamed(const zt_object& object, std::uint64_t offset, std::size_t length) {
  std::string bytes;
  const auto take = [](void* taker, zt_str piece) {
    return bridge::guard([&] { static_cast<std::string*>(taker)->append(bridge::view(piece)); });
  };
  bridge::check(object.stream(object.self, offset, length, take, &bytes));
  return bytes;
}

void check_streaming(const zt_object& object, std::string_view start) {
  const std::size_t third = start.size() / 3;
  for (const std::size_t offset : {std::size_t{0}, third}) {
    const std::string_view expected = start.substr(offset, start.size() - (2 * offset));
    expect_bytes(fmt::format("a stream from {}", offset), streamed(object, offset, expected.size()),
                 expected);
  }
  const auto refuse = [](void* /*taker*/, zt_str /*piece*/) {
    return bridge::guard([] { fail(ErrorKind::Cancelled, "the reader has had enough"); });
  };
  if (!catch_error(ErrorKind::Cancelled, [&] {
        bridge::check(object.stream(object.self, 0, start.size(), refuse, nullptr));
      })) {
    finding("`stream` does not return the error of `take`");
  }
}

void check_pin(const Client& client, const std::string& name, std::string_view start) {
  const std::string pinned = client.pin(client.url_of(name));
  if (client.pin(pinned) != pinned) {
    finding("`pin` changes a URL that it gave");
  }
  const Object object = client.open_url(pinned, Fenced(1, {}).bytes());
  expect_bytes("the pinned file", read(*object, 0, std::min(object->length, longest_read)), start);
}

void expect_content(const Client& client, const std::string& name, std::string_view bytes) {
  const Object object = client.open(name);
  if (object->length != bytes.size()) {
    finding("'{}' has a length of {}, not {}", name, object->length, bytes.size());
  }
  expect_bytes(fmt::format("the content of '{}'", name), read(*object, 0, bytes.size()), bytes);
}

void check_reading(const Client& client, const std::string& name) {
  const Object object = client.open(name);
  const std::string start = read(*object, 0, std::min(object->length, longest_read));
  for (const std::size_t length : {1, 4096, 100'000}) {
    const Fenced head(length, std::byte{0x5a});
    if (!client.open_url(client.url_of(name), head.bytes())->skipped_head) {
      expect_bytes(fmt::format("a head of {} bytes", length),
                   as_text(head.bytes()).substr(0, start.size()), start.substr(0, length));
    }
  }
  expect_ranges(as_bytes(start), 1, [&](std::uint64_t offset, MutableByteSpan out) {
    std::ranges::copy(as_bytes(read(*object, offset, out.size())), out.begin());
  });
  if (object->stream != nullptr && !start.empty()) {
    check_streaming(*object, start);
  }
  if (const std::string_view digest = bridge::view(object->digest);
      !digest.empty() && object->length <= longest_part &&
      digest != digest_of(DigestAlgorithm::Sha256, as_bytes(read(*object, 0, object->length)))) {
    finding("its `digest`, {}, is not sha256:HEX of its bytes", digest);
  }
  if (client.slots().pin != nullptr) {
    check_pin(client, name, start);
  }
}

void check_round_trips(Client& client) {
  for (const auto& [name, length] :
       {std::pair("empty", 0), {"a b+%20\u00e9", 1}, {"deep/er/file", 70'001}}) {
    const std::string bytes = noise(length, 1);
    report(Tag::Input, fmt::format("'{}' of {} bytes", name, length));
    client.write(name, bytes);
    expect_content(client, name, bytes);
    check_reading(client, name);
  }
}

void check_replacing(Client& client) {
  const std::string old = noise(5000, 1);
  client.write("replaced", old);
  const Object object = client.open("replaced");
  client.write("replaced", noise(5000, 2));
  expect_content(client, "replaced", noise(5000, 2));
  if (object->etag.size != 0 &&
      bridge::view(object->etag) == bridge::view(client.open("replaced")->etag)) {
    finding("the etag stayed the same when the content changed");
  }
  catch_error(ErrorKind::Io, [&] {
    expect_bytes("a file that was replaced after `open`", read(*object, 4000, 1000),
                 old.substr(4000));
  });
}

void check_conditions(Client& client) {
  const auto expect = [&](std::string_view bytes, zt_put_condition condition,
                          const std::string& version, std::string_view after) {
    const zt_put_result result = client.put("root", bytes, condition, version);
    if (result != ZT_PUT_UNKNOWN && (result == ZT_PUT_DONE) != (bytes == after)) {
      finding("a put {} gave {}", bytes, result == ZT_PUT_DONE ? "DONE" : "CONFLICT");
    }
    expect_content(client, "root", after);
  };
  expect("where no file is", ZT_PUT_IF_ABSENT, "", "where no file is");
  expect("only if absent, over a file", ZT_PUT_IF_ABSENT, "", "where no file is");
  const std::string version(bridge::view(client.open("root")->etag));
  expect("on the current version", ZT_PUT_IF_VERSION, version, "on the current version");
  expect("on an old version", ZT_PUT_IF_VERSION, version, "on the current version");
}

std::string several_parts(const zt_upload& upload) {
  const std::uint64_t part = upload.part_length(upload.self, 0);
  return noise(part <= longest_part ? part + (part / 2) + 1 : 1000, 3);
}

void check_uploads(Client& client) {
  Upload upload = client.create("parts");
  const std::string bytes = several_parts(*upload);
  const std::string_view whole = Client::send(*upload, bytes);
  if (client.exists("parts")) {
    finding("an upload can be seen before `publish`");
  }
  Client::publish(*upload, whole, false);
  expect_content(client, "parts", bytes);

  upload = client.create("parts");
  if (!catch_error(ErrorKind::Conflict,
                   [&] { Client::publish(*upload, Client::send(*upload, "other"), false); })) {
    finding("`publish` without `replace` is no CONFLICT over an existing file");
  }
  upload = client.create("abandoned");
  Client::send(*upload, bytes);
  upload = nullptr;
  if (client.exists("abandoned") || client.open("parts")->length != bytes.size()) {
    finding("an upload that was not published left or changed a file");
  }
}

void check_resuming(Client& client) {
  for (const std::string name : {"resumed whole", "resumed in parts"}) {
    report(Tag::Input, name);
    Upload upload = client.create(name);
    const std::string bytes = name.ends_with("whole") ? "short" : several_parts(*upload);
    const std::string_view whole = Client::send(*upload, bytes);
    const Upload resumed = client.resume(name, std::move(upload), whole);
    if (client.exists(name)) {
      finding("a suspended upload can be seen before `publish`");
    }
    Client::publish(*resumed, {}, false);
    expect_content(client, name, bytes);
  }
}

void check_listing(Client& client) {
  client.write("listed/a b", "1");
  client.write("listed/sub/c", "2");
  client.write("listed too", "3");
  if (const auto names = client.list("listed/"); names != std::vector<std::string>{"a b", "sub/"}) {
    finding("a folder with 'a b' and 'sub/c' is listed as ({}), not (a b, sub/)", join(names, 8));
  }
  const Value files =
      client.slots().list_details != nullptr ? client.list_details("listed/") : Value();
  if (!files.is_null() &&
      (files.size() != 1 || files.item(0).size() != 3 || files.item(0).item(0) != "a b" ||
       files.item(0).item(1).as_unsigned() != 1U)) {
    finding("`list_details` gives {} for a folder whose one file, 'a b', has one byte",
            to_json(files));
  }
}

void check_removing(Client& client) {
  client.write("removed", "1");
  client.remove("removed");
  client.remove("removed");
  if (client.exists("removed")) {
    finding("a file is still there after `remove`");
  }
}

void check_url(const zt_store& store, const zt_job& job, const std::string& url) {
  const UrlParts parts = split_url(url);
  const std::string whole =
      url.substr(0, url.size() - parts.query.size()) + (parts.path.empty() ? "/" : "");
  const std::string name = percent_decode(whole.substr(whole.rfind('/') + 1));
  // It writes only in a new folder of its own.
  const std::string own = fmt::format("ztconvert-check-{:08x}", std::random_device()());
  Client client(store, job,
                name.empty() ? whole + own + "/" : whole.substr(0, whole.rfind('/') + 1),
                parts.query);
  const auto step = [&](std::string_view what, bool applies,
                        const std::function<void(Client&)>& body) {
    if (applies) {
      check(fmt::format("{}: {}", without_secrets(url), what), [&] { body(client); });
    }
  };
  step("a missing file", true, [&](const Client& c) {
    if (c.exists(own)) {
      finding("`open` of a file that is not there must fail with NOT_FOUND");
    }
  });
  step("reading", !name.empty(), [&](const Client& c) { check_reading(c, name); });
  const bool writes = name.empty() && (store.put != nullptr || store.create != nullptr);
  step("reading", name.empty() && !writes, [](const Client&) { throw Skip{"name a file's URL"}; });
  step("round trips", writes, check_round_trips);
  step("replacing", writes, check_replacing);
  step("conditional puts", writes && store.put != nullptr, check_conditions);
  step("uploads", writes && store.create != nullptr, check_uploads);
  step("resuming", writes && store.create != nullptr && store.resume != nullptr, check_resuming);
  step("listing", writes && store.list != nullptr, check_listing);
  step("removing", writes && store.remove != nullptr, check_removing);
}

}  // namespace

void check_store(const Subject& subject, const std::string& scheme) {
  const Context context = subject.open();
  const Entry& entry = require_entry(context.plugins, PluginKind::Store, scheme);
  const auto urls =
      filtered(subject.urls, [&](const std::string& url) { return scheme_of(url) == scheme; });
  if (urls.empty()) {
    check(scheme + "://", [] {
      throw Skip{"name the URL of a file to read, or of a folder to write in, after the plugin"};
    });
  }
  Options given = subject.options;
  const zt_job job{
      context, {resolve_options(entry.options, take_options(given, scheme + "."), "the store")}};
  for (const std::string& url : urls) {
    check_url(entry.load<zt_store>(), job, url);
  }
}

}  // namespace zt::kit
