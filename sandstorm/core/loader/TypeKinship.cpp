#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <sandstorm/api/QueueElementIF.h>
#include <sandstorm/core/loader/TypeKinship.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <system_error>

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

const void* vtableOf(const std::type_info& object) {
  const void* vtable = nullptr;
  std::memcpy(static_cast<void*>(&vtable), static_cast<const void*>(&object), sizeof vtable);
  return vtable;
}

/// The page stays writable, since it may also hold variables.
void giveClassOf(const std::type_info& model, const std::type_info& type) {
  auto* const object = const_cast<std::type_info*>(&type);
  const auto pageSize = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  char* const page = reinterpret_cast<char*>(object) - reinterpret_cast<std::uintptr_t>(object) % pageSize;
  if (mprotect(page, pageSize, PROT_READ | PROT_WRITE) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot join the event types of two builds");
  std::atomic_ref(*reinterpret_cast<const void**>(object)).store(vtableOf(model));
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

bool isEventType(const std::type_info& type) {
  return type == typeid(api::QueueElementIF) ||
         std::ranges::any_of(basesOf(type), [](const std::type_info* base) { return isEventType(*base); });
}

/// Where a library has the constants that hold addresses.
std::span<const void* const> relocatedConstants(void* handle) {
  link_map* library = nullptr;
  const ElfW(Phdr)* segments = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library));
  const int count = dlinfo(handle, RTLD_DI_PHDR, static_cast<void*>(&segments));
  for (const ElfW(Phdr) & segment : std::span(segments, std::max(count, 0))) {
    if (segment.p_type != PT_GNU_RELRO) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<const void* const*>(library->l_addr + segment.p_vaddr),
            segment.p_filesz / sizeof(void*)};
  }
  return {};
}

}  // namespace

// A type_info is known by its vtable pointer, and a private type's by the star before the name that follows
// that.
[[gnu::no_sanitize_address]] std::vector<const std::type_info*> findPrivateEventTypes(void* handle) {
  const void* const withOneBase = vtableOf(InfoWithOneBase("", nullptr));
  const void* const withBases = vtableOf(InfoWithBases("", 0));
  const std::span<const void* const> words = relocatedConstants(handle);
  std::vector<const std::type_info*> found;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if ((words[i] != withOneBase && words[i] != withBases) || *static_cast<const char*>(words[i + 1]) != '*')
      continue;
    const auto* type = reinterpret_cast<const std::type_info*>(&words[i]);
    if (isEventType(*type)) found.push_back(type);
  }
  return found;
}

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
