// Ranks follow the order of the numbers, with both zeros equal. NaN comes first in either direction.
    let bits = bitcast<u32>(value);
    let magnitude = bits & 0x7fffffffu;
    let ascending = select(0x80000000u + magnitude, 0x80000000u - magnitude, bits != magnitude);
    let rank = select(ascending ^ reverse, 0u, magnitude > 0x7f800000u);
