#include "icechunk/format/wire.hpp"

#include <flatbuffers/minireflect.h>

namespace zt::icechunk::wire {
namespace {

namespace fb = flatbuffers;

// The verifier has bounded the number of tables, and the schemas bound their depth.
std::uint64_t weigh_table(const fb::Table& table, const fb::TypeTable& type);

std::uint64_t weigh_vector(const fb::VectorOfAny& items, fb::ElementaryType kind,
                           const fb::TypeTable* type) {
  std::uint64_t weight = std::uint64_t{items.size()} * fb::InlineSize(kind, type);
  if (kind == fb::ET_STRING) {
    for (const auto* text : reinterpret_cast<const fb::Vector<fb::Offset<fb::String>>&>(items)) {
      weight += text->size();
    }
  } else if (kind == fb::ET_SEQUENCE && type->st == fb::ST_TABLE) {
    for (const auto* table : reinterpret_cast<const fb::Vector<fb::Offset<fb::Table>>&>(items)) {
      weight += weigh_table(*table, *type);
    }
  }
  return weight;
}

const fb::TypeTable* type_of_field(const fb::TypeTable& type, std::size_t field) {
  const auto reference = type.type_codes[field].sequence_ref;
  return reference >= 0 ? type.type_refs[reference]() : nullptr;
}

std::uint64_t weigh_table(const fb::Table& table, const fb::TypeTable& type) {
  std::uint64_t weight = 0;
  const auto fields = static_cast<fb::voffset_t>(type.num_elems);
  for (fb::voffset_t field = 0; field < fields; ++field) {
    const fb::voffset_t slot = fb::FieldIndexToOffset(field);
    if (!table.CheckField(slot)) {
      continue;
    }
    const auto kind = static_cast<fb::ElementaryType>(type.type_codes[field].base_type);
    const fb::TypeTable* inner = type_of_field(type, field);
    if (kind == fb::ET_SEQUENCE && inner->st == fb::ST_UNION) {
      // The field before says which member it is. The verifier skips one that it does not know.
      const auto member = table.GetField<std::uint8_t>(fb::FieldIndexToOffset(field - 1), 0);
      inner = member < inner->num_elems ? type_of_field(*inner, member) : nullptr;
    }
    if (type.type_codes[field].is_repeating != 0) {
      weight += weigh_vector(*table.GetPointer<const fb::VectorOfAny*>(slot), kind, inner);
    } else if (kind == fb::ET_STRING) {
      weight += table.GetPointer<const fb::String*>(slot)->size();
    } else if (kind == fb::ET_SEQUENCE && inner != nullptr && inner->st == fb::ST_TABLE) {
      weight += weigh_table(*table.GetPointer<const fb::Table*>(slot), *inner);
    }
  }
  return weight;
}

}  // namespace

void check_unfolded_size(const sdk::Job& job, const Payload& payload, const fb::TypeTable& root) {
  job.check_limit(ZT_LIMIT_METADATA_BYTES,
                  weigh_table(*fb::GetRoot<fb::Table>(payload.data()), root), "its content");
}

}  // namespace zt::icechunk::wire
