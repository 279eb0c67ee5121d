/* Counter-based random numbers. A state is a seed and a count of the numbers drawn so far. */

/* The first word of Philox 4x32-10 (Salmon and others, 2011), with the upper half of its counter zero. */
NN_FUNCTION unsigned nn_philox(nn_ulong seed, nn_ulong counter) {
    unsigned low_key = (unsigned)seed;
    unsigned high_key = (unsigned)(seed >> 32);
    unsigned words[4] = {(unsigned)counter, (unsigned)(counter >> 32), 0, 0};
    for (int i = 0; i < 10; i++) {
        const nn_ulong first = (nn_ulong)0xD2511F53U * words[0];
        const nn_ulong second = (nn_ulong)0xCD9E8D57U * words[2];
        words[0] = (unsigned)(second >> 32) ^ words[1] ^ low_key;
        words[1] = (unsigned)second;
        words[2] = (unsigned)(first >> 32) ^ words[3] ^ high_key;
        words[3] = (unsigned)first;
        low_key += 0x9E3779B9U;
        high_key += 0xBB67AE85U;
    }
    return words[0];
}

/* Operand 2 counts the elements. 24 bits convert exactly, so every backend gives the same value. */
NN_KERNEL nn_uniform(NN_WALK, NN_GLOBAL float *out, NN_GLOBAL const nn_ulong *state) {
    NN_FIND_ITEM;
    const unsigned bits = nn_philox(state[0], state[item.step[1]] + (nn_ulong)item.at[2]);
    out[item.at[0]] = (float)(bits >> 8) * (1.0F / 16777216);
}

/* One item, launched after all of nn_uniform's have read the state. */
NN_KERNEL nn_advance(NN_WALK, NN_GLOBAL nn_ulong *state) {
    NN_FIND_ITEM;
    state[item.step[0]] += (nn_ulong)item.length;
}
