/* Compiles and links only if the headers and the library still have all that record.def lists. */
#include <ndmove/dlpack.h>
#include <ndmove/ndmove.h>

#define HOLDS(condition, what) _Static_assert(condition, "ABI break: " what);
#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))

#define CONSTANT(name, value) HOLDS((name) == (value), "the value of " #name)

#define TYPE(name, type) HOLDS(SAME_TYPE(name, type), "the type " #name)

#define STRUCT(name, ...)                                                       \
    struct recorded_##name __VA_ARGS__;                                         \
    HOLDS(sizeof(name) == sizeof(struct recorded_##name), "the size of " #name) \
    HOLDS(_Alignof(name) == _Alignof(struct recorded_##name), "the alignment of " #name)

#define FIELD(name, field)                                                  \
    HOLDS(offsetof(name, field) == offsetof(struct recorded_##name, field), \
          "the place of " #name "." #field)                                 \
    HOLDS(SAME_TYPE((name){0}.field, (struct recorded_##name){0}.field),    \
          "the type of " #name "." #field)

/* The pointer makes the linker look for the symbol. */
#define FUNCTION(name, type)                                \
    HOLDS(SAME_TYPE(name, type), "the prototype of " #name) \
    __attribute__((used)) static __typeof__(name) *const address_of_##name = name;

#include "record.def"

int main(void) { return 0; }
