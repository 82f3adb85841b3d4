"""SIMD dot products of 8-bit and 16-bit integers, in the CPU's own instructions.

A vector has 32-bit lanes, each of which holds four bytes or two 16-bit numbers. Products of bytes
need AVX2 or AVX-512 VNNI, and take one unsigned and one signed factor. The others work on any CPU.
"""

from typing import Any

from llvmlite import ir
from numba.core import codegen, config
from numba.extending import intrinsic
from numpy import int32, uint64

from .arrays import Array
from .jit import helper
from .vectors import call, concatenate, load, pick, repeat

# The features that Numba compiles for, which are also part of the key of its disk cache.
CPU_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")
VNNI = "+avx512vnni" in CPU_FEATURES
AVAILABLE = VNNI or "+avx2" in CPU_FEATURES
LANES = 64 if VNNI else 16  # four descriptors' accumulators then fill half of the registers
TILE, RUN = min(LANES, 32), 6  # the micro-kernel: two registers of weights by six points
_HALVES = ir.VectorType(ir.IntType(16), 16)


def _vnni(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, [sums, unsigned, signed])


def _pairs(builder: Any, unsigned: Any, signed: Any) -> Any:
    lanes = unsigned.type.count
    name = "llvm.x86.avx512.pmaddubs.w.512" if lanes == 16 else "llvm.x86.avx2.pmadd.ub.sw"
    as_bytes = ir.VectorType(ir.IntType(8), 4 * lanes)
    factors = [builder.bitcast(factor, as_bytes) for factor in (unsigned, signed)]
    return call(builder, name, ir.VectorType(ir.IntType(16), 2 * lanes), factors)


def _halves(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    pairs = _pairs(builder, unsigned, signed)
    return builder.bitcast(builder.add(builder.bitcast(sums, pairs.type), pairs), sums.type)


def _avx2_dots(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    factors = [_pairs(builder, unsigned, signed), _HALVES([1] * 16)]
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, factors))


def _avx2_shorts(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    factors = [builder.bitcast(factor, _HALVES) for factor in (left, right)]
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, factors))


def _vnni_shorts(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    factors = [builder.bitcast(f, ir.VectorType(ir.IntType(16), 32)) for f in (left, right)]
    return builder.add(sums, call(builder, "llvm.x86.avx512.pmaddw.d.512", sums.type, factors))


def _plain_shorts(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    shorts = [builder.bitcast(factor, _HALVES) for factor in (left, right)]
    for half in (range(0, 16, 2), range(1, 16, 2)):
        factors = [builder.sext(pick(builder, v, v, half), sums.type) for v in shorts]
        sums = builder.add(sums, builder.mul(*factors))
    return sums


_WITH_VNNI = {"whole": _vnni, "halves": _halves, "shorts": _vnni_shorts}
_WITHOUT: dict[str, Any] = {"whole": _avx2_dots, "halves": _halves}
_WITHOUT["shorts"] = _avx2_shorts if AVAILABLE else _plain_shorts


def _product_adder(kind: str) -> Any:
    def add(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
        instruction, width = (_WITH_VNNI[kind], 16) if VNNI else (_WITHOUT[kind], 8)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            registers = [
                instruction(builder, *(pick(builder, v, v, range(at, at + width)) for v in values))
                for at in range(0, sums.lanes, width)
            ]
            return concatenate(builder, registers)

        return sums(sums, unsigned, signed), emit

    return intrinsic(add)


def _run_multiplier(add: Any) -> Any:
    def multiply_run(
        points: Array, at: int, pitch: int, tiles: Array, first: int, count: int
    ) -> tuple[Any, ...]:
        """Dot products over `count` lanes: `RUN` points from `at`, by a tile from row `first`."""
        a = b = c = d = e = f = repeat(int32(0), TILE)
        for row in range(count):
            weights = load(tiles, (first + row) * TILE, TILE)
            a = add(a, repeat(points[uint64(at + row)], TILE), weights)
            b = add(b, repeat(points[uint64(at + row + pitch)], TILE), weights)
            c = add(c, repeat(points[uint64(at + row + 2 * pitch)], TILE), weights)
            d = add(d, repeat(points[uint64(at + row + 3 * pitch)], TILE), weights)
            e = add(e, repeat(points[uint64(at + row + 4 * pitch)], TILE), weights)
            f = add(f, repeat(points[uint64(at + row + 5 * pitch)], TILE), weights)
        return a, b, c, d, e, f

    return helper(multiply_run)


# Adds a lane's four products to its sum. The signed bytes must be within ±64.
add_byte_dots = _product_adder("whole")
# Each half of a lane sums its own pairs of bytes, and wraps. One pair's sum must fit in 16 bits.
multiply_byte_pairs = _run_multiplier(_product_adder("halves"))
# Each lane sums its pairs of signed 16-bit numbers.
multiply_short_pairs = _run_multiplier(_product_adder("shorts"))
