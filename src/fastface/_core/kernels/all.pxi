# The one kernel source. Each file may use what the files before it define.
#
# Strided loops are written `for i from a <= i < b by step`, because Cython compiles `range` to a C
# loop only when its step is a literal.

include "simd.pxi"
include "tasks.pxi"
include "densities.pxi"
include "posteriors.pxi"
include "statistics.pxi"
include "adaptation.pxi"
include "clients.pxi"
include "gaussians.pxi"
include "dct.pxi"
include "pixels.pxi"
include "patches.pxi"
include "quantized.pxi"
include "radial_basis.pxi"
