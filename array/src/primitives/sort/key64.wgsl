alias Key = u64;

const ONES = 0xfffffffffffffffflu;
const SIGN = 0x8000000000000000lu;
const MAGNITUDE = 0x7ffffffffffffffflu;
const INFINITY = 0x7ff0000000000000lu;
