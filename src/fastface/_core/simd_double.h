/* The vector type with doubles in its lanes. */
#define SIMD_DOUBLE
#include "simd.h"
