alias Key = u32;

const ONES = 0xffffffffu;
const SIGN = 0x80000000u;
const MAGNITUDE = 0x7fffffffu;
const INFINITY = 0x7f800000u;
