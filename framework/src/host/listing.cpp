// The listing of plugins that a user sees.
#include <algorithm>

#include "host/roster.hpp"
#include "host/summary.hpp"
#include "zt/error.hpp"

namespace zt::host {
namespace {

// The items of a summary's list, with only these fields.
Value select(const Value& list, std::initializer_list<std::string_view> keys) {
  std::vector<Value> items = items_of(list);
  for (Value& item : items) {
    std::vector<Value::Entry> entries;
    for (const std::string_view key : keys) {
      entries.emplace_back(key, item[key]);
    }
    item = Value::map(std::move(entries));
  }
  return Value::array(std::move(items));
}

Value profiles(const Member& member, const Vocabulary& vocabulary) {
  std::vector<Value> result;
  for (const std::string_view list : profile_lists) {
    for (const Value& item : items_of(member.module->summary()[list])) {
      const std::string& id = member.profiles.at(result.size());
      result.push_back(Value::map({{"id", id},
                                   {"kind", vocabulary.describe(id)["kind"]},
                                   {"options", Value::array(items_of(item["options"]))}}));
    }
  }
  return Value::array(std::move(result));
}

Value describe_member(const Member& member, const Vocabulary& vocabulary) {
  const Value& summary = member.module->summary();
  const bool named = summary["name"].is_text() || member.profiles.empty();
  return Value::map(
      {{"name", named ? text_of(summary["name"]) : member.profiles.front()},
       {"version", text_of(summary["version"])},
       {"path", member.module->path()},
       {"providers", select(summary["providers"], {"name", "extensions", "markers", "options"})},
       {"sinks", select(summary["sinks"], {"name", "extensions", "options"})},
       {"stores", select(summary["stores"], {"name", "options"})},
       {"profiles", profiles(member, vocabulary)}});
}

Value describe_rejection(const Rejection& rejection) {
  return Value::map({{"path", rejection.path}, {"reason", rejection.reason}});
}

}  // namespace

Value describe(const Roster& roster) {
  std::vector<Value> plugins;
  std::vector<Value> rejected(roster.rejected.size());
  std::ranges::transform(roster.rejected, rejected.begin(), describe_rejection);
  for (const Member& member : roster.members) {
    try {
      // A summary file cannot tell that a library which the plugin needs has gone.
      member.module->load();
      plugins.push_back(describe_member(member, roster.vocabulary));
    } catch (const Error& error) {
      rejected.push_back(describe_rejection({member.module->path(), error.cause()}));
    }
  }
  return Value::map({{"plugins", Value::array(std::move(plugins))},
                     {"rejected", Value::array(std::move(rejected))},
                     {"searched", Value::array({roster.searched.begin(), roster.searched.end()})}});
}

}  // namespace zt::host
