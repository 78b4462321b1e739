#include "common/pickle/pickle.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include <bit>
#include "common/pickle/pickle_input.hpp"
#include "common/pickle/strings.hpp"

namespace zt::pickle {
namespace {

constexpr std::uint64_t newest_protocol = 5;
constexpr std::uint8_t stop_code = '.';
// As an opcode's count: all that is above the last mark.
constexpr std::size_t marked = SIZE_MAX;
// As an opcode's width: a line of digits.
constexpr std::size_t in_decimal = SIZE_MAX;

class PickleMachine {
 public:
  PickleMachine(const sdk::Job& job, const common::StoredBytes& bytes, Pickle& pickle)
      : job_(job), in_(job, bytes), pickle_(pickle), budget_(job.limit(ZT_LIMIT_METADATA_BYTES)) {}

  void run();

  // The opcodes. Each takes one number from its row of the table: a width in bytes or a count.
  void protocol(std::size_t /*unused*/) {
    if (const std::uint64_t version = in_.number(1); version > newest_protocol) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "it has pickle protocol ", version, ", and only 0 to ",
                newest_protocol, " can be read");
    }
  }
  void skip(std::size_t width) { in_.take(width); }
  void mark(std::size_t /*unused*/) {
    charge(sizeof(std::size_t));
    marks_.push_back(stack_.size());
  }
  void drop(std::size_t count) {
    const bool bare_mark = !marks_.empty() && marks_.back() == stack_.size();
    pop(bare_mark ? marked : count);
  }
  void duplicate(std::size_t /*unused*/) { push(top()); }

  void none(std::size_t /*unused*/) { make_once(Kind::None, 0); }
  void boolean(std::size_t value) { make_once(Kind::Bool, value); }
  void unsigned_integer(std::size_t width) { make_once(Kind::Integer, in_.number(width)); }
  // Python 2 writes an int of over 32 bits so at every protocol, and a long with an L after it.
  void decimal_integer(std::size_t /*unused*/) {
    std::string_view digits = in_.line();
    const bool is_bool = digits == "00" || digits == "01";
    const bool negative = digits.starts_with('-');
    digits.remove_prefix(negative ? 1 : 0);
    digits.remove_suffix(digits.ends_with('L') ? 1 : 0);
    std::uint64_t size = 0;
    const Kind kind = !parse(digits, size) ? Kind::HugeInteger
                      : is_bool            ? Kind::Bool
                                           : Kind::Integer;
    make({.kind = kind, .negative = negative && size != 0, .bits = negative ? 0 - size : size});
  }
  void signed_integer(std::size_t width) {
    std::string digits(in_.take(width));
    const bool negative = !digits.empty() && (digits.back() & 0x80) != 0;
    const char sign = negative ? '\xff' : '\0';
    const bool fits = digits.find_first_not_of(sign, 8) == std::string::npos;
    digits.resize(8, sign);
    make({.kind = fits ? Kind::Integer : Kind::HugeInteger,
          .negative = negative,
          .bits = common::little_endian(digits)});
  }
  void long_integer(std::size_t width) { signed_integer(in_.number(width)); }
  void real(std::size_t width) {
    make({.kind = Kind::Float, .bits = __builtin_bswap64(in_.number(width))});
  }
  void decimal_real(std::size_t /*unused*/) {
    double value = 0;
    if (!parse(in_.line(), value)) {
      fail_pickle("the float before byte ", in_.position(), " is out of range");
    }
    make({.kind = Kind::Float, .bits = std::bit_cast<std::uint64_t>(value)});
  }
  template <Kind Which, Spelling How = Spelling::Raw>
  void string(std::size_t width) {
    // A small array is then located as a large one is.
    const bool stays = Which == Kind::Bytes && in_.is_located();
    if (const std::uint64_t length = in_.number(width); length <= longest_name && !stays) {
      make_text(Which, std::string(in_.take(length)));
    } else {
      make_long(Which, {in_.skip(length), How});
    }
  }
  template <Spelling How>
  void escaped_string(std::size_t quotes) {
    const std::optional<std::string_view> line = in_.short_line();
    if (!line) {
      const common::StoredBytes bytes = in_.skip_line();
      make_long(Kind::Text, {bytes.after(quotes).first(bytes.length - (2 * quotes)), How});
    } else if (line->size() >= 2 * quotes) {
      make_text(Kind::Text, unescape(line->substr(quotes, line->size() - (2 * quotes)), How));
    } else {
      fail_pickle("the string before byte ", in_.position(), " has no quotes");
    }
  }

  template <Kind Which>
  void collect(std::size_t count) {
    make({.kind = Which, .items = pop(count)});
    if (Which == Kind::Dict && top()->items.size() % 2 != 0) {
      fail_pickle("a key has no value");
    }
  }
  void tuple(std::size_t count) {
    make({.kind = Kind::Sequence, .is_tuple = true, .items = pop(count)});
  }
  template <Kind Which>
  void extend(std::size_t count) {
    const std::vector<const Node*> added = pop(count);
    Node& target = *top();
    const bool fits = target.kind == Which && (Which != Kind::Dict || added.size() % 2 == 0);
    if (!fits && target.kind != Kind::Call) {
      fail_pickle("it adds items to what cannot hold them");
    }
    target.has_entries = Which == Kind::Dict;
    target.items.insert(target.items.end(), added.begin(), added.end());
  }

  void global(std::size_t /*unused*/) {
    const std::string module(in_.line());
    make_text(Kind::Global, sdk::concat(module, ".", in_.line()));
  }
  void stack_global(std::size_t count) {
    const std::vector<const Node*> names = pop(count);
    make_text(Kind::Global, sdk::concat(names[0]->text, ".", names[1]->text));
  }
  // Of one of Python 2's old classes, which is named here or else is the first item.
  void instance(std::size_t is_named) {
    std::vector<const Node*> items = pop(marked);
    if (is_named != 0) {
      global(0);
      items.insert(items.begin(), pop(1)[0]);
    } else if (items.empty()) {
      fail_pickle("an object has no class");
    }
    make({.kind = Kind::Sequence, .items = {items.begin() + 1, items.end()}});
    make({.kind = Kind::Call, .items = {items[0], pop(1)[0]}});
  }
  void call_with_keywords(std::size_t count) {
    pop(1);
    collect<Kind::Call>(count);
  }
  void persistent_line(std::size_t count) {
    make_text(Kind::Text, std::string(in_.line()));
    collect<Kind::Persistent>(count);
  }
  void build(std::size_t count) {
    const Node* state = pop(count)[0];
    top()->state = state;
  }

  // With no width, the next free index.
  void put(std::size_t width) {
    const std::uint64_t index = width == 0 ? memo_.size() : memo_index(width);
    // Picklers number their entries from 0 or 1 on, and each takes a byte at least.
    if (index > in_.position()) {
      fail_pickle("it puts an object at place ", index, " of its memo");
    }
    if (index >= memo_.size()) {
      charge((index + 1 - memo_.size()) * sizeof(void*));
      memo_.resize(index + 1);
    }
    memo_[index] = top();
  }
  void get(std::size_t width) {
    const std::uint64_t index = memo_index(width);
    if (index >= memo_.size() || memo_[index] == nullptr) {
      fail_pickle("it asks for place ", index, " of its memo, which is empty");
    }
    push(memo_[index]);
  }

 private:
  // False if it is out of range.
  template <class Number>
  bool parse(std::string_view digits, Number& number) const {
    const char* const stop = digits.data() + digits.size();
    const auto [end, error] = std::from_chars(digits.data(), stop, number);
    if (digits.empty() || end != stop) {
      fail_pickle("the integer or float before byte ", in_.position(), " is none");
    }
    return error == std::errc();
  }
  std::uint64_t memo_index(std::size_t width) {
    std::uint64_t index = 0;
    if (width != in_decimal) {
      return in_.number(width);
    }
    return parse(in_.line(), index) ? index : UINT64_MAX;
  }

  void charge(std::uint64_t bytes) {
    used_ += bytes;
    if (used_ > budget_) {
      job_.check_limit(ZT_LIMIT_METADATA_BYTES, used_, "the size of the pickle's objects");
    }
  }
  void push(Node* node) {
    charge(sizeof(void*));
    stack_.push_back(node);
  }
  void make(Node node) {
    charge(sizeof(Node));
    push(&pickle_.nodes.emplace_back(std::move(node)));
  }
  // For the few values that make up much of every tensor's description.
  void make_once(Kind kind, std::uint64_t bits) {
    if (Node*& known = shared_[(bits << 8) | static_cast<std::uint8_t>(kind)]) {
      push(known);
    } else {
      make({.kind = kind, .bits = bits});
      known = top();
    }
  }
  void make_text(Kind kind, std::string text) {
    job_.check_limit(ZT_LIMIT_STRING_BYTES, text.size(), "a string in the pickle");
    charge(sizeof(std::string) + text.size());
    make({.kind = kind, .text = pickle_.texts.emplace_back(std::move(text))});
  }

  void make_long(Kind kind, LongString string) {
    charge(sizeof(LongString));
    make({.kind = kind, .stored = &pickle_.long_strings.emplace_back(std::move(string))});
  }

  std::size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }
  Node* top() const {
    if (above_mark() == 0) {
      fail_pickle("its stack runs empty at byte ", in_.position());
    }
    return stack_.back();
  }
  std::vector<const Node*> pop(std::size_t count) {
    if (count == marked && !marks_.empty()) {
      count = above_mark();
      marks_.pop_back();
    } else if (count > above_mark()) {
      fail_pickle("its stack runs empty at byte ", in_.position());
    }
    std::vector<const Node*> taken(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }

  sdk::Job job_;
  PickleInput in_;
  Pickle& pickle_;
  std::uint64_t budget_;
  std::uint64_t used_ = 0;
  std::vector<Node*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Node*> memo_;
  std::unordered_map<std::uint64_t, Node*> shared_;
};

struct Opcode {
  std::uint8_t code = 0;
  void (PickleMachine::*run)(std::size_t) = nullptr;
  std::size_t argument = 0;
};

// Indexed by code. The extension registry and buffers that travel outside the pickle are left out.
constexpr auto opcodes = [] {
  using M = PickleMachine;
  using enum Kind;
  using enum Spelling;
  std::array<Opcode, 256> table{};
  for (const Opcode& row : std::initializer_list<Opcode>{
           {0x80, &M::protocol},                          // PROTO
           {0x95, &M::skip, 8},                           // FRAME
           {'(', &M::mark},                               // MARK
           {'0', &M::drop, 1},                            // POP
           {'1', &M::drop, marked},                       // POP_MARK
           {'2', &M::duplicate},                          // DUP
           {'N', &M::none},                               // NONE
           {0x88, &M::boolean, 1},                        // NEWTRUE
           {0x89, &M::boolean, 0},                        // NEWFALSE
           {'K', &M::unsigned_integer, 1},                // BININT1
           {'M', &M::unsigned_integer, 2},                // BININT2
           {'J', &M::signed_integer, 4},                  // BININT
           {'I', &M::decimal_integer},                    // INT
           {'L', &M::decimal_integer},                    // LONG
           {0x8a, &M::long_integer, 1},                   // LONG1
           {0x8b, &M::long_integer, 4},                   // LONG4
           {'G', &M::real, 8},                            // BINFLOAT
           {'F', &M::decimal_real},                       // FLOAT
           {'S', &M::escaped_string<ByteEscapes>, 1},     // STRING
           {'V', &M::escaped_string<UnicodeEscapes>, 0},  // UNICODE
           {'U', &M::string<Text>, 1},                    // SHORT_BINSTRING
           {'T', &M::string<Text>, 4},                    // BINSTRING
           {0x8c, &M::string<Text, Utf8>, 1},             // SHORT_BINUNICODE
           {'X', &M::string<Text, Utf8>, 4},              // BINUNICODE
           {0x8d, &M::string<Text, Utf8>, 8},             // BINUNICODE8
           {'C', &M::string<Bytes>, 1},                   // SHORT_BINBYTES
           {'B', &M::string<Bytes>, 4},                   // BINBYTES
           {0x8e, &M::string<Bytes>, 8},                  // BINBYTES8
           {0x96, &M::string<Bytes>, 8},                  // BYTEARRAY8
           {')', &M::tuple, 0},                           // EMPTY_TUPLE
           {0x85, &M::tuple, 1},                          // TUPLE1
           {0x86, &M::tuple, 2},                          // TUPLE2
           {0x87, &M::tuple, 3},                          // TUPLE3
           {'t', &M::tuple, marked},                      // TUPLE
           {']', &M::collect<Sequence>, 0},               // EMPTY_LIST
           {'l', &M::collect<Sequence>, marked},          // LIST
           {0x8f, &M::collect<Sequence>, 0},              // EMPTY_SET
           {0x91, &M::collect<Sequence>, marked},         // FROZENSET
           {'}', &M::collect<Dict>, 0},                   // EMPTY_DICT
           {'d', &M::collect<Dict>, marked},              // DICT
           {'R', &M::collect<Call>, 2},                   // REDUCE
           {0x81, &M::collect<Call>, 2},                  // NEWOBJ
           {0x92, &M::call_with_keywords, 2},             // NEWOBJ_EX
           {'i', &M::instance, 1},                        // INST
           {'o', &M::instance, 0},                        // OBJ
           {'P', &M::persistent_line, 1},                 // PERSID
           {'Q', &M::collect<Persistent>, 1},             // BINPERSID
           {'a', &M::extend<Sequence>, 1},                // APPEND
           {'e', &M::extend<Sequence>, marked},           // APPENDS
           {0x90, &M::extend<Sequence>, marked},          // ADDITEMS
           {'s', &M::extend<Dict>, 2},                    // SETITEM
           {'u', &M::extend<Dict>, marked},               // SETITEMS
           {'c', &M::global},                             // GLOBAL
           {0x93, &M::stack_global, 2},                   // STACK_GLOBAL
           {'b', &M::build, 1},                           // BUILD
           {'p', &M::put, in_decimal},                    // PUT
           {'q', &M::put, 1},                             // BINPUT
           {'r', &M::put, 4},                             // LONG_BINPUT
           {0x94, &M::put, 0},                            // MEMOIZE
           {'g', &M::get, in_decimal},                    // GET
           {'h', &M::get, 1},                             // BINGET
           {'j', &M::get, 4},                             // LONG_BINGET
       }) {
    table[row.code] = row;
  }
  return table;
}();

void PickleMachine::run() {
  for (std::uint64_t code = in_.number(1); code != stop_code; code = in_.number(1)) {
    const Opcode& opcode = opcodes[code];
    if (opcode.run == nullptr) {
      fail_pickle("byte ", in_.position() - 1, " is ", code, ", which no pickle of data uses");
    }
    (this->*opcode.run)(opcode.argument);
  }
  pickle_.root = top();
  pickle_.length = in_.position();
}

}  // namespace

Pickle::Pickle(const sdk::Job& job, const common::StoredBytes& bytes) : file(bytes.file) {
  PickleMachine(job, bytes, *this).run();
}

std::unique_ptr<const Pickle> take_pickle(const sdk::Job& job, common::StoredBytes& rest) {
  auto pickle = std::make_unique<const Pickle>(job, rest);
  rest = rest.after(pickle->length);
  return pickle;
}

std::uint64_t Node::as_count(std::string_view what) const {
  if (kind != Kind::Integer || negative) {
    fail_pickle(what, " is no count");
  }
  return bits;
}

Nodes Node::as_sequence(std::size_t least, std::string_view what) const {
  if (kind != Kind::Sequence || items.size() < least) {
    fail_pickle(what, " must be a tuple", least == 0 ? "" : sdk::concat(" of ", least, " or more"));
  }
  return items;
}

}  // namespace zt::pickle
