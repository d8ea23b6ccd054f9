// The ordering of keys. A key is the bit pattern of an element, which the sort moves unchanged.
//
// Defined by the caller: the type Key with its constants, KEY_BITS and IS_FLOAT.

struct Order {
    // Added to a signed integer to make it unsigned.
    bias: Key,
    // ONES for descending order, else 0.
    flip: Key,
}

// Maps `key` to an unsigned integer in NumPy's sort order: -0 equals +0, and every NaN is last.
fn to_ordinal(key: Key, order: Order) -> Key {
    if IS_FLOAT == 0u {
        return (key + order.bias) ^ order.flip;
    }
    let magnitude = key & MAGNITUDE;
    let ascending = select(key | SIGN, SIGN - magnitude, key >= SIGN);
    return select(ascending ^ order.flip, ONES, magnitude > INFINITY);
}

// Returns a key whose ordinal is ONES, so that it sorts last.
fn get_padding_key(order: Order) -> Key {
    return select(ONES, ~order.flip - order.bias, IS_FLOAT == 0u);
}
