/* Built as C99 and as C++ with every warning an error: the header needs nothing before it, has no
 * padding, links from both languages, and lays its arrays out as DLPack does. */
#include "streampol.h"

#define ASSERT_LAYOUT(name, holds) typedef char name[(holds) ? 1 : -1]

ASSERT_LAYOUT(device_id, offsetof(streampol_device, device_id) == 4 && sizeof(streampol_device) == 8);
ASSERT_LAYOUT(bits, offsetof(streampol_dtype, bits) == 1);
ASSERT_LAYOUT(lanes, offsetof(streampol_dtype, lanes) == 2 && sizeof(streampol_dtype) == 4);
ASSERT_LAYOUT(device, offsetof(streampol_array, device) == 8);
ASSERT_LAYOUT(ndim, offsetof(streampol_array, ndim) == 16);
ASSERT_LAYOUT(dtype, offsetof(streampol_array, dtype) == 20);
ASSERT_LAYOUT(shape, offsetof(streampol_array, shape) == 24);
ASSERT_LAYOUT(strides, offsetof(streampol_array, strides) == 32);
ASSERT_LAYOUT(byte_offset, offsetof(streampol_array, byte_offset) == 40 && sizeof(streampol_array) == 48);

int main(void) {
    return streampol_version() != STREAMPOL_VERSION;
}
