"""What the processor that Numba compiles for can do.

`NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` are honoured, so one machine can run the code that
another would.
"""

from numba.core import codegen, config
from numpy._core._multiarray_umath import __cpu_features__

_listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _listed.split(",") if name.startswith("+"))

AVX512 = {"avx512f", "avx512bw", "avx512vl"} <= FEATURES
AVX2 = "avx2" in FEATURES
# LLVM does not look for Arm's dot product. NumPy asks the operating system.
DOTPROD = "dotprod" in FEATURES or (
    config.CPU_FEATURES is None and __cpu_features__.get("ASIMDDP", False)
)
