/* Every kernel, in the C subset that portable.h defines. The build joins these files, in this order, into one
 * source for CUDA and OpenCL, so they do not include each other. */
/* clang-format off */
#include "walk.h"
#include "portable.h"
#include "functions.h"
#include "elementwise.h"
#include "rows.h"
#include "indexed.h"
#include "product.h"
#include "random.h"
/* clang-format on */
