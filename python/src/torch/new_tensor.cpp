#include "new_tensor.h"

namespace {

/* These two are passed and returned as c10::IntArrayRef and at::TensorBase are. */
struct numbers {
    const int64_t *items;
    size_t count;
};

class tensor {
  public:
    // NOLINTNEXTLINE(modernize-use-equals-default): only a destructor of its own has it returned in memory.
    ~tensor() {}

  private:
    [[maybe_unused]] void *part_;
};

} // namespace

void *new_tensor(const tensor_maker *maker, const int64_t *sizes, size_t rank, int8_t scalar_type) {
    const auto make = reinterpret_cast<tensor (*)(numbers, numbers, void *, uint64_t, int8_t)>(maker->make);
    const auto wrap = reinterpret_cast<void *(*)(tensor &&)>(maker->wrap);
    try {
        return wrap(make({sizes, rank}, {sizes + rank, rank}, maker->allocator, maker->keys, scalar_type));
    } catch (...) {
        return nullptr;
    }
}
