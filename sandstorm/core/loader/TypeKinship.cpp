#include <cxxabi.h>
#include <dlfcn.h>
#include <sandstorm/api/internal/EventType.h>
#include <sandstorm/core/loader/TypeKinship.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <system_error>
#include <vector>

namespace seda::sandstorm::core {
namespace {

using ClassInfo = abi::__class_type_info;
using InfoWithOneBase = abi::__si_class_type_info;
using InfoWithBases = abi::__vmi_class_type_info;

/// They are only ever added, so casts read them with no lock.
struct Relative {
  const std::type_info* type;
  const void* library;
  const Relative* nextInBucket;
  const Relative* eldest = this;
  mutable std::atomic<const Relative*> nextOfKin{nullptr};  ///< From the eldest on.
};

constinit std::array<std::atomic<const Relative*>, 251> relatives{};

auto& bucketOf(const std::type_info& type) {
  return relatives[reinterpret_cast<std::uintptr_t>(&type) % relatives.size()];
}

const Relative* findRelative(const std::type_info& type) {
  const Relative* found = bucketOf(type).load(std::memory_order_acquire);
  while (found != nullptr && found->type != &type) found = found->nextInBucket;
  return found;
}

/// What stands for `type` in the build that `own` belongs to.
const ClassInfo* asKnownTo(const std::type_info& own, const ClassInfo* type) {
  const Relative* const given = findRelative(*type);
  if (given == nullptr) return type;
  const void* const library = findRelative(own)->library;
  if (given->library == library) return type;
  const Relative* kin = given->eldest;
  while (kin != nullptr && kin->library != library) kin = kin->nextOfKin.load(std::memory_order_acquire);
  return kin != nullptr ? static_cast<const ClassInfo*>(kin->type) : type;
}

template <class Info>
struct Translating final : Info {
  using Info::Info;

  // NOLINTNEXTLINE(bugprone-reserved-identifier): libstdc++ has named it
  bool __do_dyncast(std::ptrdiff_t hint, ClassInfo::__sub_kind access, const ClassInfo* target,
                    const void* object, const ClassInfo* source, const void* sourceObject,
                    ClassInfo::__dyncast_result& result) const override {
    return Info::__do_dyncast(hint, access, asKnownTo(*this, target), object, asKnownTo(*this, source),
                              sourceObject, result);
  }
};

/// An object begins with its vtable pointer. The page stays writable, since it may also hold variables.
void giveClassOf(const std::type_info& model, const std::type_info& type) {
  auto* const object = const_cast<std::type_info*>(&type);
  const auto pageSize = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  char* const page = reinterpret_cast<char*>(object) - reinterpret_cast<std::uintptr_t>(object) % pageSize;
  if (mprotect(page, pageSize, PROT_READ | PROT_WRITE) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot join the event types of two builds");
  void* vtable = nullptr;
  std::memcpy(static_cast<void*>(&vtable), static_cast<const void*>(&model), sizeof vtable);
  std::atomic_ref(*reinterpret_cast<void**>(object)).store(vtable);
}

const Relative& enrolRelative(const std::type_info& type, const Relative* eldest) {
  if (const Relative* known = findRelative(type)) return *known;
  Dl_info place{};
  dladdr(&type, &place);
  auto* const added = new Relative{.type = &type, .library = place.dli_fbase, .nextInBucket = bucketOf(type)};
  if (eldest != nullptr) {
    added->eldest = eldest;
    added->nextOfKin = eldest->nextOfKin.load();
    eldest->nextOfKin = added;
  }
  bucketOf(type) = added;
  if (typeid(type) == typeid(InfoWithOneBase)) giveClassOf(Translating<InfoWithOneBase>("", nullptr), type);
  if (typeid(type) == typeid(InfoWithBases)) giveClassOf(Translating<InfoWithBases>("", 0), type);
  return *added;
}

std::vector<const std::type_info*> basesOf(const std::type_info& type) {
  if (const auto* info = dynamic_cast<const InfoWithOneBase*>(&type)) return {info->__base_type};
  std::vector<const std::type_info*> bases;
  if (const auto* info = dynamic_cast<const InfoWithBases*>(&type)) {
    for (const auto& base : std::span(&info->__base_info[0], info->__base_count))
      bases.push_back(base.__base_type);
  }
  return bases;
}

}  // namespace

void makeKin(const std::type_info& earlier, const std::type_info& later) {
  if (earlier == later) return;
  enrolRelative(later, enrolRelative(earlier, nullptr).eldest);
  for (const std::type_info* base : basesOf(earlier)) {
    for (const std::type_info* laterBase : basesOf(later)) {
      if (std::strcmp(base->name(), laterBase->name()) == 0) makeKin(*base, *laterBase);
    }
  }
}

}  // namespace seda::sandstorm::core

bool seda::sandstorm::api::detail::areKin(const std::type_info& one, const std::type_info& other) noexcept {
  const core::Relative* const second = core::findRelative(other);
  const core::Relative* const first = second != nullptr ? core::findRelative(one) : nullptr;
  return first != nullptr && first->eldest == second->eldest;
}
