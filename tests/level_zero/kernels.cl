/* The digits of the result show what ran and in what order. */
kernel void shift(global uint *to, global const uint *from, uint digit) {
    *to = *from * 10 + digit;
}

kernel void through_address(ulong address) {
    *(global uint *)address += 5;
}

kernel void with_local(global uint *to, local volatile uint *scratch) {
    scratch[3] = 9;
    *to = scratch[3];
}
