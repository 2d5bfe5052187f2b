"""A model of how a GPU rounds a convolution: the plain sum in fp16, and Winograd's transform with 11-bit products."""

import math
import struct
from fractions import Fraction

from gpudoctor_probes.kernels.convolution import PERIOD, pixel, weight

POINTS = [Fraction(it) for it in ("0", "1", "-1", "2", "-2", "1/2", "-1/2")]


def to_eleven_bits(value):
    """As TF32 and fp16 hold it."""
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 2048), exponent - 11)


def to_half(value):
    return struct.unpack("e", struct.pack("e", value))[0]


def product(a, b):
    return [[sum(x * y for x, y in zip(row, column, strict=True)) for column in zip(*b, strict=True)] for row in a]


def on_both_axes(matrix, tile):
    return product(product(matrix, tile), list(zip(*matrix, strict=True)))


def from_roots(roots):
    """A polynomial's coefficients, lowest first."""
    terms = [Fraction(1)]
    for root in roots:
        terms = [low - root * high for low, high in zip([0, *terms], [*terms, 0], strict=True)]
    return terms


def winograd_matrices(outputs, taps):
    """Toom-Cook at the usual points and infinity: for the result, the weights and the input."""
    points = POINTS[: outputs + taps - 2]
    result = [[*(p**i for p in points), int(i == outputs - 1)] for i in range(outputs)]
    weights = [[p**i / math.prod(p - q for q in points if q != p) for i in range(taps)] for p in points]
    data = [[*from_roots(q for q in points if q != p), 0] for p in points]
    return result, [*weights, [0] * (taps - 1) + [1]], [*data, from_roots(points)]


def winograd_tile(depth, output, taps, outputs, stored, rounded=to_eleven_bits):
    """The first tile of one output channel, with no padding. `stored` rounds the sums before their last transform."""
    result, of_weights, of_data = winograd_matrices(outputs, taps)
    size = range(outputs + taps - 1)
    sums = [[0.0 for _ in size] for _ in size]
    for channel in range(min(depth, PERIOD)):
        u = on_both_axes(of_weights, [[weight(output, channel, i, j) for j in range(taps)] for i in range(taps)])
        v = on_both_axes(of_data, [[pixel(channel, i, j) for j in size] for i in size])
        for i in size:
            for j in size:
                sums[i][j] += len(range(channel, depth, PERIOD)) * rounded(u[i][j]) * rounded(v[i][j])
    return [float(it) for row in on_both_axes(result, [list(map(stored, row)) for row in sums]) for it in row]


def plain_tile(depth, output, taps, outputs, stored=float):
    """`stored` rounds the running sum."""
    tile = []
    for row, column in ((r, c) for r in range(outputs) for c in range(outputs)):
        total = 0
        for channel, i, j in ((c, i, j) for c in range(depth) for i in range(taps) for j in range(taps)):
            total = stored(total + pixel(channel, row + i, column + j) * weight(output, channel, i, j))
        tile.append(total)
    return tile
