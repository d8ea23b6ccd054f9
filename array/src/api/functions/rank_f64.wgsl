// As for f32.
    let bits = bitcast<u64>(value);
    let magnitude = bits & 0x7ffffffffffffffflu;
    let ascending = select(0x8000000000000000lu + magnitude, 0x8000000000000000lu - magnitude, bits != magnitude);
    let rank = select(ascending ^ reverse, 0lu, magnitude > 0x7ff0000000000000lu);
